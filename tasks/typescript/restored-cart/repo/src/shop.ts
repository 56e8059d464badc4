import { Cart } from "./cart.ts";
import { Bucket } from "./storage.ts";
import type { Context, Coupon, Line, Store } from "./types.ts";

interface Session {
  lines: Record<string, Line>;
  coupon?: Coupon;
}

export class Shop {
  #context: Context;
  #sessions: Bucket<Session>;

  constructor(options: Context & { store: Store }) {
    this.#context = options;
    this.#sessions = new Bucket(options.store, "cart:");
  }

  open(id: string): Cart {
    const session = this.#sessions.read(id) ?? { lines: {} };
    const lines = new Map(Object.entries(session.lines));
    return new Cart({ lines, coupon: session.coupon }, this.#context);
  }

  save(id: string, cart: Cart): void {
    const { lines, coupon } = cart.state;
    this.#sessions.write(id, { lines: Object.fromEntries(lines), coupon });
  }
}
