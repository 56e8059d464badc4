import { send } from './gateway.js';

export function alert({ monitor, detail, severity }) {
  const lines = severity === 'critical' ? ['first-line', 'second-line'] : ['first-line'];
  const text = `${monitor}: ${detail}`.slice(0, 160);
  return lines.map((line) => send(line, text));
}
