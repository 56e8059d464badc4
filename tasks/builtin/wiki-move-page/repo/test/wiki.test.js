import assert from "node:assert/strict";
import { test } from "node:test";
import { Wiki } from "../src/index.js";

test("only a change of text makes a revision and a notification", () => {
  const wiki = new Wiki();
  const calls = [];
  wiki.subscribe((changes) => calls.push(changes));
  for (const text of ["one", "one", "two"]) wiki.write("a.md", text);
  assert.deepEqual(wiki.history("a.md"), ["one", "two"]);
  assert.equal(calls.length, 2);
});

test("backlinks follow edits and removals", () => {
  const wiki = new Wiki();
  wiki.write("a.md", "[c](c.md)");
  wiki.write("sub/b.md", "[c](../c)");
  assert.deepEqual(wiki.backlinks("c.md"), ["a.md", "sub/b.md"]);
  wiki.write("a.md", "nothing");
  wiki.remove("sub/b.md");
  assert.deepEqual(wiki.backlinks("c.md"), []);
});

test("refusals carry a code", () => {
  const wiki = new Wiki();
  wiki.write("a.md", "text");
  wiki.lock("a.md");
  assert.throws(() => wiki.write("a.md", "other"), { code: "LOCKED" });
  assert.throws(() => wiki.remove("a.md"), { code: "LOCKED" });
  assert.throws(() => wiki.read("b.md"), { code: "NOT_FOUND" });
  assert.throws(() => wiki.write("../b.md", ""), { code: "BAD_PATH" });
});
