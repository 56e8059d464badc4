import assert from "node:assert/strict";
import { test } from "node:test";
import { fixture, load, sheet } from "./support.js";

test("an article's bins are added up", () => {
  const { stock } = load(sheet("south;C1;CL-0075;10", "south;C2;CL-0075;1 box"));
  assert.equal(stock.get("south", "CL-0075"), 22);
});

test("a recount replaces only its own bin", () => {
  const { stock } = load(sheet("south;C1;CL-0075;10", "south;C2;CL-0075;5", "south;C1;CL-0075;11"));
  assert.equal(stock.get("south", "CL-0075"), 16);
});

test("a real export gives what is on the shelves at north", () => {
  assert.deepEqual(load(fixture("count-1231.txt")).stock.levels("north"), {
    "BR-2200": 34,
    "CL-0075": 84,
    "GT-1000": 5,
    "HX-0420": 165,
    "HX-0610": 150,
    "WS-0008": 2000,
  });
});
