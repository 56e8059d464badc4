export { Shop } from "./shop.ts";
export type { Cart } from "./cart.ts";
export type { CouponSpec, Product, Quote, Store } from "./types.ts";
