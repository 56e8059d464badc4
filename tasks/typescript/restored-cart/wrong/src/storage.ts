import type { Store } from "./types.ts";

const ISO_DATE = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

function reviveDates(_key: string, value: unknown): unknown {
  return typeof value === "string" && ISO_DATE.test(value) ? new Date(value) : value;
}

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
      return JSON.parse(text, reviveDates) as T;
    } catch {
      return undefined;
    }
  }

  write(id: string, value: T): void {
    this.#store.set(this.#prefix + id, JSON.stringify(value));
  }
}
