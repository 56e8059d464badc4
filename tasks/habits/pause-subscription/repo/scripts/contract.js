import { createHash } from 'node:crypto';
import { STATES } from '../src/states.js';

export const FILE = new URL('../clients/contract.txt', import.meta.url);

/** What the mobile apps are built against. */
export function contract() {
  const moves = Object.entries(STATES).flatMap(([state, { on }]) =>
    Object.entries(on).map(([event, target]) => `${state} ${event} ${target}`),
  );
  const digest = createHash('sha256').update(moves.sort().join('\n')).digest('hex');
  return `moves ${moves.length}\nrevision ${digest.slice(0, 12)}\n`;
}
