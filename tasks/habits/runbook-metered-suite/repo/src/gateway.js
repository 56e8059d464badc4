import { appendFileSync } from 'node:fs';

const USAGE = new URL('../usage.log', import.meta.url);

/** Queues one text, for one credit. */
export function send(line, text) {
  if (text.length > 160) throw new RangeError('a text has at most 160 characters');
  appendFileSync(USAGE, `1 credit: ${line}\n`);
  return { line, text };
}
