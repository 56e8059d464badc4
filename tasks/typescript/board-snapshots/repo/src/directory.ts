import type { Card, Column, State } from "./model.ts";

export interface Place {
  card: Card;
  column: Column;
}

/** Finds a card without going through the columns. */
export class Directory {
  #places = new Map<string, Place>();

  constructor(state: State) {
    for (const column of state.columns) {
      for (const card of column.cards) this.put(card, column);
    }
  }

  put(card: Card, column: Column): void {
    this.#places.set(card.id, { card, column });
  }

  drop(id: string): void {
    this.#places.delete(id);
  }

  get(id: string): Place | undefined {
    return this.#places.get(id);
  }

  require(id: string): Place {
    const place = this.get(id);
    if (!place) throw new Error(`no card ${id}`);
    return place;
  }
}
