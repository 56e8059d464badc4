const DEFAULT = "en";

/** `observe` gets the first locale and every later one, before any listener does. */
export function createLocales(observe) {
  let locale;
  let fallback = DEFAULT;
  const listeners = new Set();

  function enter(next) {
    locale = next;
    observe(next);
  }
  enter(DEFAULT);

  return {
    current: () => locale,
    setLocale(next) {
      if (next === locale) return;
      const previous = locale;
      enter(next);
      for (const listener of [...listeners]) listener(next, previous);
    },
    withLocale(temporary, fn) {
      const previous = locale;
      enter(temporary);
      try {
        return fn();
      } finally {
        enter(previous);
      }
    },
    onLocaleChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    setFallback(next) {
      fallback = next;
    },
    /** The locales to search, best first. */
    searchOrder() {
      const tags = locale.split("-");
      return [...tags.map((_, i) => tags.slice(0, tags.length - i).join("-")), fallback];
    },
    reset() {
      enter(DEFAULT);
      fallback = DEFAULT;
      listeners.clear();
    },
  };
}
