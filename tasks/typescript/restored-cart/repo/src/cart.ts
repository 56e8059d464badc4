import { fixTerms, hasExpired } from "./coupons.ts";
import { quote } from "./pricing.ts";
import type { CartState, Context, Quote } from "./types.ts";

const HOLD_MS = 30 * 60 * 1000;

export class Cart {
  /** @internal */
  readonly state: CartState;
  #context: Context;

  constructor(state: CartState, context: Context) {
    this.state = state;
    this.#context = context;
  }

  add(sku: string, quantity = 1): void {
    const product = this.#context.products.get(sku);
    if (!product) throw new Error(`unknown product ${sku}`);
    const line = this.state.lines.get(sku);
    if (line) {
      line.quantity += quantity;
      return;
    }
    const until = new Date(this.#context.now().getTime() + HOLD_MS);
    this.state.lines.set(sku, { quantity, note: "", hold: { price: product.price, until } });
  }

  remove(sku: string): void {
    this.state.lines.delete(sku);
  }

  setNote(sku: string, note: string): void {
    const line = this.state.lines.get(sku);
    if (!line) throw new Error(`${sku} is not in the cart`);
    line.note = note;
  }

  applyCoupon(code: string): void {
    const spec = this.#context.coupons.get(code);
    const coupon = spec && fixTerms(code, spec);
    if (!coupon || hasExpired(coupon, this.#context.now())) throw new Error(`${code} is not valid`);
    this.state.coupon = coupon;
  }

  quote(): Quote {
    return quote(this.state, this.#context);
  }
}
