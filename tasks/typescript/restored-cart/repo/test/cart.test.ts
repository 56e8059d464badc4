import assert from "node:assert/strict";
import { test } from "node:test";
import { Shop } from "../src/index.ts";

function setup() {
  const clock = { at: "2025-03-20T12:00:00Z" };
  const products = new Map([
    ["4711", { price: 2000, category: "garden" }],
    ["voucher", { price: 5000, category: "gifts" }],
  ]);
  const coupons = new Map([
    ["SPRING", { percent: 10, expiresAt: new Date("2025-04-01T00:00:00Z"), maxDiscount: 500, excluded: ["gifts"] }],
  ]);
  return { clock, products, shop: new Shop({ products, coupons, store: new Map(), now: () => new Date(clock.at) }) };
}

test("a coupon applies until it expires", () => {
  const { shop, clock } = setup();
  const cart = shop.open("a");
  cart.add("4711");
  cart.add("voucher");
  cart.applyCoupon("SPRING");
  assert.equal(cart.quote().discount, 200);
  clock.at = "2025-04-01T00:00:00Z";
  assert.equal(cart.quote().discount, 0);
  assert.throws(() => cart.applyCoupon("SPRING"));
});

test("a price is held for half an hour", () => {
  const { shop, clock, products } = setup();
  const cart = shop.open("a");
  cart.add("4711");
  products.set("4711", { price: 2500, category: "garden" });
  assert.equal(cart.quote().total, 2000);
  clock.at = "2025-03-20T12:30:00Z";
  assert.equal(cart.quote().total, 2500);
});

test("a saved cart comes back", () => {
  const { shop } = setup();
  const cart = shop.open("a");
  cart.add("4711", 3);
  cart.applyCoupon("SPRING");
  shop.save("a", cart);
  assert.deepEqual(shop.open("a").quote(), cart.quote());
  assert.equal(shop.open("b").quote().total, 0);
});
