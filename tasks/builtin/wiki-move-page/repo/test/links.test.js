import assert from "node:assert/strict";
import { test } from "node:test";
import { linkTargets } from "../src/markdown.js";
import { resolveTarget } from "../src/paths.js";

test("finds links, images and definitions outside code", () => {
  const text = '[a](a.md "A") ![b](b.png) `[c](c.md)`\n```\n[d](d.md)\n```\n[e]: e.md\n';
  assert.deepEqual(linkTargets(text).sort(), ["a.md", "b.png", "e.md"]);
});

test("resolves targets", () => {
  for (const [target, path] of [
    ["/faq.md#top", "faq.md"],
    ["../faq", "faq.md"],
    ["./on%20call.md", "guide/on call.md"],
    ["ops/", "guide/ops/index.md"],
    ["#top", null],
    ["https://example.com/faq.md", null],
  ]) {
    assert.equal(resolveTarget("guide/setup.md", target), path, target);
  }
});
