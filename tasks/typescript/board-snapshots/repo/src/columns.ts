import type { Card, Column, State } from "./model.ts";

export function find(state: State, id: string): Column {
  const column = state.columns.find((each) => each.id === id);
  if (!column) throw new Error(`no column ${id}`);
  return column;
}

export function requireRoom(column: Column): void {
  if (column.cards.length >= column.limit) throw new Error(`${column.id} is full`);
}

export function insert(column: Column, card: Card, position = column.cards.length): void {
  column.cards.splice(position, 0, card);
}

export function remove(column: Column, card: Card): void {
  column.cards.splice(column.cards.indexOf(card), 1);
}

export function sortByPoints(column: Column): void {
  column.cards.sort((a, b) => b.points - a.points);
}
