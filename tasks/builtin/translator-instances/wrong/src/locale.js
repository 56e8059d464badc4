const DEFAULT = "en";

export function createLocales() {
  let locale = DEFAULT;
  let fallback = DEFAULT;
  const listeners = new Set();

  return {
    current: () => locale,
    setLocale(next) {
      if (next === locale) return;
      const previous = locale;
      locale = next;
      for (const listener of [...listeners]) listener(next, previous);
    },
    withLocale(temporary, fn) {
      const previous = locale;
      locale = temporary;
      try {
        return fn();
      } finally {
        locale = previous;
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
      locale = DEFAULT;
      fallback = DEFAULT;
      listeners.clear();
    },
  };
}
