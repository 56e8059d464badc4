let handler = null;
const reported = new Set();

export function onMissing(next) {
  handler = next;
}

export function reportMissing(key, locale) {
  const id = `${locale} ${key}`;
  if (!handler || reported.has(id)) return;
  reported.add(id);
  handler(key, locale);
}

export function resetMissing() {
  handler = null;
  reported.clear();
}
