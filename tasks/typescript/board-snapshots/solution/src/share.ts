import type { Card, State } from "./model.ts";

function sameOr<T extends object>(old: T | undefined, next: T): T {
  if (!old) return next;
  const keys = Object.keys(next) as (keyof T)[];
  const same = keys.length === Object.keys(old).length && keys.every((key) => Object.is(old[key], next[key]));
  return same ? old : next;
}

function copyCard(card: Card, old: Card | undefined): Card {
  const checklist = card.checklist.map((item, index) => sameOr(old?.checklist[index], { ...item }));
  return sameOr(old, {
    ...card,
    labels: sameOr(old?.labels, [...card.labels]),
    checklist: sameOr(old?.checklist, checklist),
  });
}

/** A copy of `draft` that shares nothing with it, and all that it can with `previous`. */
export function snapshot(draft: State, previous?: State): State {
  const known = new Map(previous?.columns.flatMap((column) => column.cards).map((card) => [card.id, card]));
  const columns = draft.columns.map((column, index) => {
    const old = previous?.columns[index];
    const cards = column.cards.map((card) => copyCard(card, known.get(card.id)));
    return sameOr(old, { ...column, cards: sameOr(old?.cards, cards) });
  });
  return sameOr(previous, { columns: sameOr(previous?.columns, columns) });
}
