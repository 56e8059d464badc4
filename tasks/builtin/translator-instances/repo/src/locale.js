const DEFAULT = "en";

export let locale = DEFAULT;
let fallback = DEFAULT;
const listeners = new Set();

export function setLocale(next) {
  if (next === locale) return;
  const previous = locale;
  locale = next;
  for (const listener of [...listeners]) listener(next, previous);
}

export function withLocale(temporary, fn) {
  const previous = locale;
  locale = temporary;
  try {
    return fn();
  } finally {
    locale = previous;
  }
}

export function onLocaleChange(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function setFallback(next) {
  fallback = next;
}

/** The locales to search, best first. */
export function searchOrder() {
  const tags = locale.split("-");
  return [...tags.map((_, i) => tags.slice(0, tags.length - i).join("-")), fallback];
}

export function resetLocale() {
  locale = DEFAULT;
  fallback = DEFAULT;
  listeners.clear();
}
