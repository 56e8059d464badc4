import { covers, hasExpired } from "./coupons.ts";
import type { CartState, Context, Line, Product, Quote } from "./types.ts";

function unitPrice(line: Line, product: Product, now: Date): number {
  return now < line.hold.until ? Math.min(line.hold.price, product.price) : product.price;
}

export function quote(state: CartState, context: Context): Quote {
  const now = context.now();
  const coupon = state.coupon && !hasExpired(state.coupon, now) ? state.coupon : undefined;
  const lines: Quote["lines"] = [];
  let subtotal = 0;
  let discounted = 0;

  for (const [sku, line] of state.lines) {
    const product = context.products.get(sku);
    if (!product) continue; // no longer sold
    const amount = unitPrice(line, product, now) * line.quantity;
    let discount = 0;
    if (coupon && covers(coupon, product.category)) {
      discount = Math.min(Math.floor((amount * coupon.percent) / 100), coupon.maxDiscount - discounted);
    }
    lines.push({ sku, quantity: line.quantity, note: line.note, amount, discount });
    subtotal += amount;
    discounted += discount;
  }
  return { lines, subtotal, discount: discounted, total: subtotal - discounted };
}
