export { Board } from "./board.ts";
export type { Card, CardChanges, Column, Item, NewCard, State } from "./model.ts";
