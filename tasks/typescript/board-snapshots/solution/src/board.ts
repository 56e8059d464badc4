import * as cards from "./cards.ts";
import * as columns from "./columns.ts";
import { Directory } from "./directory.ts";
import type { Card, CardChanges, NewCard, State } from "./model.ts";
import { snapshot } from "./share.ts";

export class Board {
  /** The working copy, which is never handed out. */
  #state: State;
  #snapshot: State;
  #directory: Directory;
  #subscribers = new Set<() => void>();
  #depth = 0;

  constructor(layout: { id: string; limit?: number }[]) {
    this.#state = { columns: layout.map(({ id, limit = Infinity }) => ({ id, limit, cards: [] })) };
    this.#directory = new Directory(this.#state);
    this.#snapshot = snapshot(this.#state);
  }

  getState(): State {
    return this.#snapshot;
  }

  getCard(id: string): Card | undefined {
    return this.#cards(this.#snapshot).find((card) => card.id === id);
  }

  cardsWithLabel(label: string): Card[] {
    return this.#cards(this.#snapshot).filter((card) => card.labels.includes(label));
  }

  subscribe(subscriber: () => void): () => void {
    this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  addCard(columnId: string, input: NewCard): void {
    if (this.#directory.get(input.id)) throw new Error(`${input.id} exists already`);
    const column = columns.find(this.#state, columnId);
    columns.requireRoom(column);
    const card = cards.create(input);
    columns.insert(column, card);
    this.#directory.put(card, column);
    this.#publish();
  }

  editCard(id: string, changes: CardChanges): void {
    cards.edit(this.#directory.require(id).card, changes);
    this.#publish();
  }

  moveCard(id: string, columnId: string, position?: number): void {
    const { card, column: from } = this.#directory.require(id);
    const to = columns.find(this.#state, columnId);
    if (to !== from) columns.requireRoom(to);
    columns.remove(from, card);
    columns.insert(to, card, position);
    this.#directory.put(card, to);
    this.#publish();
  }

  removeCard(id: string): void {
    const { card, column } = this.#directory.require(id);
    columns.remove(column, card);
    this.#directory.drop(id);
    this.#publish();
  }

  addItem(id: string, text: string): void {
    cards.addItem(this.#directory.require(id).card, text);
    this.#publish();
  }

  setDone(id: string, index: number, done: boolean): void {
    cards.setDone(this.#directory.require(id).card, index, done);
    this.#publish();
  }

  sortColumn(columnId: string): void {
    columns.sortByPoints(columns.find(this.#state, columnId));
    this.#publish();
  }

  renameLabel(from: string, to: string): void {
    for (const card of this.#cards(this.#state)) cards.renameLabel(card, from, to);
    this.#publish();
  }

  batch(work: () => void): void {
    const before = this.#snapshot;
    this.#depth++;
    try {
      work();
    } catch (error) {
      this.#snapshot = before;
      this.#state = snapshot(before);
      this.#directory = new Directory(this.#state);
      throw error;
    } finally {
      this.#depth--;
    }
    this.#publish(before);
  }

  #cards(state: State): Card[] {
    return state.columns.flatMap((column) => column.cards);
  }

  #publish(before = this.#snapshot): void {
    this.#snapshot = snapshot(this.#state, before);
    if (this.#depth > 0 || this.#snapshot === before) return;
    for (const subscriber of [...this.#subscribers]) subscriber();
  }
}
