// A change is { from, removed, inserted }.
export const endOf = (change) => change.from + change.removed.length;

export const applyTo = (text, change) => text.slice(0, change.from) + change.inserted + text.slice(endOf(change));

export const invert = ({ from, removed, inserted }) => ({ from, removed: inserted, inserted: removed });

export const toPublic = (change) => ({ from: change.from, to: endOf(change), text: change.inserted });

export function mapPosition(position, change) {
  if (position <= change.from) return position;
  return Math.max(position, endOf(change)) - change.removed.length + change.inserted.length;
}
