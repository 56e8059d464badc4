import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { addMessages, defineFormatter, onMissing, reset, setLocale, t, withLocale } from "../src/index.js";

beforeEach(() => {
  reset();
  addMessages("en", { hello: "Hello {name}", bye: "Bye", items: { one: "1 item", other: "{count} items" } });
  addMessages("de", { hello: "Hallo {name|upper}" });
});

test("searches parent locales, then the fallback", () => {
  setLocale("de-AT");
  assert.equal(t("hello", { name: "Welt" }), "Hallo WELT");
  assert.equal(t("bye"), "Bye");
});

test("chooses plural forms", () => {
  assert.deepEqual([1, 2].map((count) => t("items", { count })), ["1 item", "2 items"]);
});

test("withLocale is temporary", () => {
  assert.equal(withLocale("de", () => t("hello", { name: "x" })), "Hallo X");
  assert.equal(t("hello", { name: "x" }), "Hello x");
});

test("custom formatters", () => {
  defineFormatter("money", (cents) => (cents / 100).toFixed(2));
  addMessages("en", { total: "Total: {cents|money}" });
  assert.equal(t("total", { cents: 250 }), "Total: 2.50");
});

test("a missing message is reported once", () => {
  const seen = [];
  onMissing((...args) => seen.push(args));
  assert.deepEqual([t("nope"), t("nope")], ["nope", "nope"]);
  assert.deepEqual(seen, [["nope", "en"]]);
});
