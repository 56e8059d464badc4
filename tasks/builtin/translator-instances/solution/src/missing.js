export function createMissingLog() {
  let handler = null;
  const reported = new Set();
  return {
    onMissing(next) {
      handler = next;
    },
    report(key, locale) {
      const id = `${locale} ${key}`;
      if (!handler || reported.has(id)) return;
      reported.add(id);
      handler(key, locale);
    },
    reset() {
      handler = null;
      reported.clear();
    },
  };
}
