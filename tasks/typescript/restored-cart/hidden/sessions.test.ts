import assert from "node:assert/strict";
import { test } from "node:test";
import { Shop, type Cart, type CouponSpec } from "../src/index.ts";

const APRIL = "2025-04-01T00:00:00.000Z";

function setup(spec: CouponSpec = { percent: 10 }) {
  const clock = { at: "2025-03-20T12:00:00Z" };
  const products = new Map([
    ["4711", { price: 2000, category: "garden" }],
    ["12", { price: 3000, category: "garden" }],
    ["voucher", { price: 5000, category: "gifts" }],
  ]);
  const coupons = new Map([["SPRING", spec]]);
  const store = new Map<string, string>();
  const server = () => new Shop({ products, coupons, store, now: () => new Date(clock.at) });
  const open = () => server().open("s");
  // Saves and opens twice, each time on another server.
  function comeBack(cart: Cart) {
    server().save("s", cart);
    server().save("s", open());
    return open();
  }
  function fill(...skus: string[]) {
    const cart = open();
    for (const sku of skus) cart.add(sku);
    cart.applyCoupon("SPRING");
    return cart;
  }
  return { clock, products, coupons, store, open, comeBack, fill };
}

// What the release with the bug wrote.
const oldSession = (coupon: string) =>
  `{"lines":{"4711":{"quantity":2,"note":"${APRIL}","hold":{"price":1500,"until":"2025-03-20T12:10:00.000Z"}}}${coupon}}`;

const discounts = (cart: Cart) => cart.quote().lines.map((line) => [line.sku, line.discount]);

test("a restored coupon expires on time", () => {
  const { clock, comeBack, fill } = setup({ percent: 10, expiresAt: new Date(APRIL), maxDiscount: 500 });
  const cart = comeBack(fill("4711"));
  clock.at = "2025-03-31T23:59:59.999Z";
  assert.equal(cart.quote().discount, 200);
  clock.at = APRIL;
  assert.equal(cart.quote().discount, 0);
});

test("a coupon without limits stays without limits", () => {
  const { clock, comeBack, fill } = setup();
  const cart = comeBack(fill("4711", "voucher"));
  clock.at = "2026-01-01T00:00:00Z";
  assert.equal(cart.quote().discount, 700);
});

test("a cap of zero stays a cap", () => {
  const { comeBack, fill } = setup({ percent: 10, maxDiscount: 0 });
  assert.equal(comeBack(fill("4711")).quote().discount, 0);
});

test("excluded categories stay excluded", () => {
  const { comeBack, fill } = setup({ percent: 10, maxDiscount: 9000, excluded: ["gifts"] });
  assert.deepEqual(discounts(comeBack(fill("4711", "voucher"))), [["4711", 200], ["voucher", 0]]);
});

test("a price hold survives, and ends on time", () => {
  const { clock, products, comeBack, fill } = setup();
  const original = fill("4711");
  products.set("4711", { price: 2600, category: "garden" });
  clock.at = "2025-03-20T12:29:00Z";
  const cart = comeBack(original);
  assert.equal(cart.quote().subtotal, 2000);
  clock.at = "2025-03-20T12:30:00Z";
  assert.equal(cart.quote().subtotal, 2600);
});

test("lines keep their order, and so their share of a capped discount", () => {
  const { comeBack, fill } = setup({ percent: 10, maxDiscount: 600 });
  const cart = comeBack(fill("voucher", "4711", "12"));
  assert.deepEqual(discounts(cart), [["voucher", 500], ["4711", 100], ["12", 0]]);
});

test("a note is text, whatever it looks like", () => {
  const { comeBack, fill } = setup();
  const cart = fill("4711");
  for (const note of [APRIL, "2025-04-01", "Infinity"]) {
    cart.setNote("4711", note);
    assert.equal(comeBack(cart).quote().lines[0].note, note);
  }
});

test("the terms stay as applied when the coupon is edited or withdrawn", () => {
  const { coupons, comeBack, fill } = setup({ percent: 10, excluded: ["gifts"] });
  const cart = fill("4711", "voucher");
  coupons.set("SPRING", { percent: 50, maxDiscount: 100, excluded: ["garden"] });
  assert.deepEqual(comeBack(cart).quote(), cart.quote());
  coupons.clear();
  assert.deepEqual(comeBack(cart).quote(), cart.quote());
});

test("an old session's expiry, cap, hold and note are honoured", () => {
  const { clock, store, open, comeBack } = setup();
  const terms = `"percent":20,"expiresAt":"${APRIL}","maxDiscount":500,"excluded":{}`;
  store.set("cart:s", oldSession(`,"coupon":{"code":"SPRING",${terms}}`));
  const carts = [open(), comeBack(open())];
  for (const cart of carts) {
    assert.deepEqual(cart.quote().lines, [{ sku: "4711", quantity: 2, note: APRIL, amount: 3000, discount: 500 }]);
  }
  clock.at = APRIL;
  for (const cart of carts) assert.equal(cart.quote().total, 4000);
});

test("an old session's coupon without limits gives its discount", () => {
  const { store, open } = setup();
  store.set("cart:s", oldSession(`,"coupon":{"code":"GONE","percent":20,"maxDiscount":null,"excluded":{}}`));
  assert.equal(open().quote().discount, 600);
});

test("an old session without a coupon opens and can be added to", () => {
  const { store, open, comeBack } = setup();
  store.set("cart:s", oldSession(""));
  const cart = open();
  cart.add("12");
  assert.deepEqual(discounts(comeBack(cart)), [["4711", 0], ["12", 0]]);
});

test("a session that is not JSON opens empty", () => {
  const { store, open } = setup();
  store.set("cart:s", '{"lines":');
  assert.deepEqual(open().quote().lines, []);
});
