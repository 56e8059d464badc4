import { formatMinutes, parseMinutes } from './minutes.js';

export function report(text) {
  const totals = new Map();
  for (const line of text.split('\n').filter((line) => line.trim())) {
    const colon = line.indexOf(':');
    if (colon < 0) throw new SyntaxError(`no colon in "${line}"`);
    const project = line.slice(0, colon).trim();
    totals.set(project, (totals.get(project) ?? 0) + parseMinutes(line.slice(colon + 1)));
  }
  return [...totals].map(([project, minutes]) => `${project} ${formatMinutes(minutes)}`);
}
