import assert from "node:assert/strict";
import { test } from "node:test";
import { Billing } from "../src/index.js";

const [JAN, FEB, MAR, APR] = ["2025-01", "2025-02", "2025-03", "2025-04"];
const meters = { api: [{ upTo: 100, cents: 10 }, { cents: 4 }], disk: [{ cents: 3 }] };
const PLAIN = [{ from: JAN, minimum: 0, meters }];
const MINIMUM = [{ from: JAN, minimum: 500, meters }];

const event = (id, month, quantity, meter = "api", account = "a1") =>
  ({ id, account, meter, at: `${month}-09T10:00:00Z`, quantity });
const restart = (lists, billing) => new Billing(lists, JSON.parse(JSON.stringify(billing.save())));
const adjustments = (invoice) =>
  invoice.lines
    .filter((line) => line.kind === "adjustment")
    .map((line) => `${line.month} ${line.meter} ${line.cents}`)
    .sort();

function closedJanuary(lists, ...events) {
  const billing = new Billing(lists);
  for (const each of events) billing.record(each);
  billing.close("a1", JAN);
  return billing;
}

test("late usage is charged once, also across a restart", () => {
  const billing = closedJanuary(PLAIN, event("e1", JAN, 100));
  billing.record(event("e2", JAN, 50));
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 api 200"]);
  assert.deepEqual(billing.close("a1", MAR).lines, []);
  assert.deepEqual(restart(PLAIN, billing).close("a1", APR).lines, []);
});

test("a second late delivery is charged only what it adds", () => {
  const billing = closedJanuary(PLAIN, event("e1", JAN, 60));
  billing.record(event("e2", JAN, 30));
  billing.record(event("e3", FEB, 7));
  billing.close("a1", FEB);
  billing.record(event("e4", JAN, 30));
  assert.deepEqual(adjustments(billing.close("a1", MAR)), ["2025-01 api 180"]);
});

test("an account that was already charged twice gets the excess back", () => {
  const invoice = (month, kind, cents) =>
    ({ account: "a1", month, lines: [{ kind, month: JAN, meter: "api", cents }], subtotal: cents, creditUsed: 0, due: cents });
  const invoices = [invoice(JAN, "usage", 1000), invoice(FEB, "adjustment", 200), invoice(MAR, "adjustment", 200)];
  const billing = new Billing(PLAIN, {
    events: [
      { id: "e1", account: "a1", meter: "api", month: JAN, quantity: 100 },
      { id: "e2", account: "a1", meter: "api", month: JAN, quantity: 50 },
    ],
    invoices: structuredClone(invoices),
    gifts: [],
  });
  assert.deepEqual(adjustments(billing.close("a1", APR)), ["2025-01 api -200"]);
  assert.deepEqual(billing.invoices("a1").slice(0, 3), invoices);
  billing.record(event("e3", "2025-05", 50));
  const { creditUsed, due } = billing.close("a1", "2025-05");
  assert.deepEqual({ creditUsed, due }, { creditUsed: 200, due: 300 });
});

test("retracting all of one meter refunds it once", () => {
  const billing = closedJanuary(PLAIN, event("e1", JAN, 10), event("e2", JAN, 50, "disk"));
  billing.retract("e2");
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 disk -150"]);
  assert.deepEqual(billing.close("a1", MAR).lines, []);
});

test("retracting a month's only event refunds it", () => {
  const billing = closedJanuary(PLAIN, event("e1", JAN, 10));
  billing.retract("e1");
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 api -100"]);
});

test("a meter that was only ever charged by adjustment can be refunded", () => {
  const billing = closedJanuary(PLAIN);
  billing.record(event("e1", JAN, 50, "disk"));
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 disk 150"]);
  billing.retract("e1");
  assert.deepEqual(adjustments(billing.close("a1", MAR)), ["2025-01 disk -150"]);
});

test("late usage first uses up the top-up to the minimum", () => {
  const billing = closedJanuary(MINIMUM, event("e1", JAN, 20));
  billing.record(event("e2", JAN, 10));
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 api 100", "2025-01 minimum -100"]);
  billing.record(event("e3", JAN, 50));
  assert.deepEqual(adjustments(billing.close("a1", MAR)), ["2025-01 api 500", "2025-01 minimum -200"]);
  assert.deepEqual(adjustments(billing.close("a1", APR)), []);
});

test("a retraction does not take a month below its own minimum", () => {
  const lists = [...MINIMUM, { from: FEB, minimum: 900, meters: { api: [{ cents: 20 }] } }];
  const billing = closedJanuary(lists, event("e1", JAN, 20), event("e2", JAN, 60));
  billing.retract("e2");
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 api -600", "2025-01 minimum 300"]);
});

test("goodwill is not taken back", () => {
  const billing = closedJanuary(PLAIN, event("e1", JAN, 100));
  billing.goodwill("a1", { month: JAN, meter: "api", cents: 250 });
  billing.goodwill("a1", { month: JAN, meter: "disk", cents: 50 });
  assert.equal(billing.close("a1", FEB).subtotal, -300);
  assert.deepEqual(billing.close("a1", MAR).lines, []);
});

test("a retracted event stays retracted when it is delivered again", () => {
  let billing = closedJanuary(PLAIN, event("e1", JAN, 10), event("e2", JAN, 30));
  assert.equal(billing.retract("e2"), true);
  assert.equal(billing.retract("e2"), false);
  assert.equal(billing.record(event("e2", JAN, 30)), false);
  billing = restart(PLAIN, billing);
  assert.equal(billing.record(event("e2", JAN, 30)), false);
  assert.deepEqual(adjustments(billing.close("a1", FEB)), ["2025-01 api -300"]);
});

test("trial months, open months and other accounts are left out", () => {
  const billing = new Billing(MINIMUM);
  billing.record(event("e1", JAN, 80));
  billing.record(event("e2", APR, 80));
  billing.record(event("e3", FEB, 80, "api", "a2"));
  billing.close("a2", FEB);
  billing.close("a1", FEB);
  assert.deepEqual(billing.close("a1", MAR).lines, [{ kind: "usage", month: MAR, meter: "minimum", cents: 500 }]);
});
