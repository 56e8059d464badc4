import assert from "node:assert/strict";
import { test } from "node:test";
import { articles, load, sheet, yearEndSheet } from "./support.js";

// Valued here as the general ledger does it: pieces times standard cost.
function valueOf(stock, site) {
  const levels = stock.levels(site);
  return articles().reduce((sum, { sku, cents }) => sum + (levels[sku] ?? 0) * cents, 0);
}

test("a count of zero writes the article off", () => {
  assert.equal(valueOf(load(sheet("south;C5;GT-1000;0")).stock, "south"), 0);
});

test("south closes the year at its booked value", () => {
  assert.equal(valueOf(load(yearEndSheet()).stock, "south"), 36_800);
});

test("the company closes the year at its booked value", () => {
  const { stock } = load(yearEndSheet());
  assert.equal(valueOf(stock, "north") + valueOf(stock, "south"), 166_915);
});
