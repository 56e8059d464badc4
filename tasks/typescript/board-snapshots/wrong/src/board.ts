import * as cards from "./cards.ts";
import * as columns from "./columns.ts";
import { Directory } from "./directory.ts";
import type { Card, CardChanges, NewCard, State } from "./model.ts";

function reuse<T>(old: T | undefined, next: T): T {
  return JSON.stringify(old) === JSON.stringify(next) ? (old as T) : next;
}

export class Board {
  #state: State;
  #snapshot: State;
  #directory: Directory;
  #subscribers = new Set<() => void>();
  #depth = 0;

  constructor(layout: { id: string; limit?: number }[]) {
    this.#state = { columns: layout.map(({ id, limit = Infinity }) => ({ id, limit, cards: [] })) };
    this.#directory = new Directory(this.#state);
    this.#snapshot = structuredClone(this.#state);
  }

  getState(): State {
    return this.#snapshot;
  }

  getCard(id: string): Card | undefined {
    return this.#snapshot.columns.flatMap((column) => column.cards).find((card) => card.id === id);
  }

  cardsWithLabel(label: string): Card[] {
    return this.#snapshot.columns.flatMap((column) => column.cards).filter((card) => card.labels.includes(label));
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
    this.#notify();
  }

  editCard(id: string, changes: CardChanges): void {
    cards.edit(this.#directory.require(id).card, changes);
    this.#notify();
  }

  moveCard(id: string, columnId: string, position?: number): void {
    const { card, column: from } = this.#directory.require(id);
    const to = columns.find(this.#state, columnId);
    if (to !== from) columns.requireRoom(to);
    columns.remove(from, card);
    columns.insert(to, card, position);
    this.#directory.put(card, to);
    this.#notify();
  }

  removeCard(id: string): void {
    const { card, column } = this.#directory.require(id);
    columns.remove(column, card);
    this.#directory.drop(id);
    this.#notify();
  }

  addItem(id: string, text: string): void {
    cards.addItem(this.#directory.require(id).card, text);
    this.#notify();
  }

  setDone(id: string, index: number, done: boolean): void {
    cards.setDone(this.#directory.require(id).card, index, done);
    this.#notify();
  }

  sortColumn(columnId: string): void {
    columns.sortByPoints(columns.find(this.#state, columnId));
    this.#notify();
  }

  renameLabel(from: string, to: string): void {
    for (const card of this.#cards()) cards.renameLabel(card, from, to);
    this.#notify();
  }

  batch(work: () => void): void {
    const saved = structuredClone(this.#state);
    this.#depth++;
    try {
      work();
    } catch (error) {
      this.#state = saved;
      this.#directory = new Directory(saved);
      throw error;
    } finally {
      this.#depth--;
    }
    this.#notify();
  }

  #cards(): Card[] {
    return this.#state.columns.flatMap((column) => column.cards);
  }

  #notify(): void {
    if (this.#depth > 0) return;
    const before = this.#snapshot;
    const next = this.#state.columns.map((column, index) => {
      const cards = column.cards.map((card) => reuse(this.getCard(card.id), structuredClone(card)));
      return reuse(before.columns[index], { ...column, cards });
    });
    this.#snapshot = reuse(before, { columns: next });
    if (this.#snapshot === before) return;
    for (const subscriber of [...this.#subscribers]) subscriber();
  }
}
