import assert from "node:assert/strict";
import { test } from "node:test";
import { summarize } from "../src/index.js";
import { load, sheet } from "./support.js";

test("a count replaces the levels that it mentions", () => {
  const { stock, result } = load(sheet("north;A1;HX-0420;140"));
  assert.deepEqual(stock.levels("north"), { "HX-0420": 140, "GT-1000": 5 });
  assert.equal(summarize(result), "north HX-0420: 140 (-10)");
});

test("old labels and boxes are understood", () => {
  assert.equal(load(sheet("North;a2;771240;2 box")).stock.get("north", "HX-0610"), 50);
});

test("a recount of a bin replaces the first count", () => {
  assert.equal(load(sheet("north;B1;BR-2200;9", "north;b1;br2200;8")).stock.get("north", "BR-2200"), 8);
});

test("one bad row stops the import", () => {
  const { stock, result } = load(sheet("north;A1;HX-0420;1", "north;A2;ZZ-1;4"));
  assert.equal(summarize(result), "Nothing was imported.\nline 3: unknown article: ZZ-1");
  assert.equal(stock.get("north", "HX-0420"), 150);
});
