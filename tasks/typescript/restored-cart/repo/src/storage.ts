import type { Store } from "./types.ts";

export class Bucket<T> {
  #store: Store;
  #prefix: string;

  constructor(store: Store, prefix: string) {
    this.#store = store;
    this.#prefix = prefix;
  }

  read(id: string): T | undefined {
    const text = this.#store.get(this.#prefix + id);
    if (text === undefined) return undefined;
    try {
      return JSON.parse(text) as T;
    } catch {
      return undefined;
    }
  }

  write(id: string, value: T): void {
    this.#store.set(this.#prefix + id, JSON.stringify(value));
  }
}
