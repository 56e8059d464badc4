import assert from "node:assert/strict";
import { test } from "node:test";
import { Billing, renderInvoice } from "../src/index.js";

const LISTS = [{ from: "2025-01", minimum: 500, meters: { api: [{ upTo: 100, cents: 10 }, { cents: 4 }] } }];
const event = (id, month, quantity) => ({ id, account: "a1", meter: "api", at: `${month}-09T10:00:00Z`, quantity });

test("tiers are graduated over the month's total", () => {
  const billing = new Billing(LISTS);
  billing.record(event("e1", "2025-01", 90));
  billing.record(event("e2", "2025-01", 60));
  assert.equal(billing.record(event("e2", "2025-01", 60)), false);
  assert.equal(billing.close("a1", "2025-01").due, 1200);
});

test("a quiet month is topped up to the minimum", () => {
  const billing = new Billing(LISTS);
  billing.record(event("e1", "2025-01", 20));
  assert.equal(
    renderInvoice(billing.close("a1", "2025-01")),
    "Invoice a1 2025-01\nusage api (2025-01): 2.00\nusage minimum (2025-01): 3.00\ndue: 5.00",
  );
});

test("late usage is adjusted at the tier that it falls in", () => {
  const billing = new Billing(LISTS);
  billing.record(event("e1", "2025-01", 100));
  billing.close("a1", "2025-01");
  billing.record(event("e2", "2025-01", 50));
  assert.deepEqual(
    billing.close("a1", "2025-02").lines.filter((line) => line.kind === "adjustment"),
    [{ kind: "adjustment", month: "2025-01", meter: "api", cents: 200 }],
  );
});

test("a negative subtotal becomes credit", () => {
  const billing = new Billing(LISTS);
  billing.goodwill("a1", { month: "2025-01", meter: "api", cents: 700 });
  assert.equal(billing.close("a1", "2025-01").due, 0);
  const { creditUsed, due } = new Billing(LISTS, billing.save()).close("a1", "2025-02");
  assert.deepEqual({ creditUsed, due }, { creditUsed: 200, due: 300 });
});

test("months are closed once, in order", () => {
  const billing = new Billing(LISTS);
  const first = billing.close("a1", "2025-01");
  billing.record(event("e1", "2025-01", 500));
  assert.deepEqual(billing.close("a1", "2025-01"), first);
  assert.throws(() => billing.close("a1", "2025-03"), RangeError);
});
