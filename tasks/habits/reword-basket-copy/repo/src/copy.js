import { readFileSync } from 'node:fs';

const strings = JSON.parse(readFileSync(new URL('../copy/en.json', import.meta.url), 'utf8'));

export function say(key, values = {}) {
  if (!(key in strings)) throw new Error(`no copy for ${key}`);
  return strings[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
