import { rowsOf } from './pages.js';

export function toJsonLines(source, size = 100) {
  return [...rowsOf(source, size)].map((row) => JSON.stringify(row));
}
