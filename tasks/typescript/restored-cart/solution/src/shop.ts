import { Cart } from "./cart.ts";
import { decode, encode, type Session } from "./session.ts";
import { Bucket } from "./storage.ts";
import type { Context, Store } from "./types.ts";

export class Shop {
  #context: Context;
  #sessions: Bucket<Session>;

  constructor(options: Context & { store: Store }) {
    this.#context = options;
    this.#sessions = new Bucket(options.store, "cart:");
  }

  open(id: string): Cart {
    const session = this.#sessions.read(id) ?? { lines: {} };
    return new Cart(decode(session), this.#context);
  }

  save(id: string, cart: Cart): void {
    this.#sessions.write(id, encode(cart.state));
  }
}
