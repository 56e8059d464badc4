import type { Card, CardChanges, NewCard } from "./model.ts";

function tidy(labels: string[]): string[] {
  return [...new Set(labels)].sort();
}

export function create({ id, title, points = 0, labels = [], checklist = [] }: NewCard): Card {
  return { id, title, points, labels: tidy(labels), checklist };
}

export function edit(card: Card, { title, points, labels }: CardChanges): void {
  if (title !== undefined) card.title = title;
  if (points !== undefined) card.points = points;
  if (labels !== undefined) card.labels = tidy(labels);
}

export function addItem(card: Card, text: string): void {
  card.checklist.push({ text, done: false });
}

export function setDone(card: Card, index: number, done: boolean): void {
  const item = card.checklist[index];
  if (!item) throw new RangeError(`${card.id} has no item ${index}`);
  item.done = done;
}

export function renameLabel(card: Card, from: string, to: string): void {
  card.labels = tidy(card.labels.map((label) => (label === from ? to : label)));
}
