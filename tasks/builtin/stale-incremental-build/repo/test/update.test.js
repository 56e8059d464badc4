import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryFiles, Site } from "../src/index.js";

function setUp() {
  const files = new MemoryFiles({
    "pages/a.html": "A {{> nav }}",
    "pages/b.html": "B {{> nav }}",
    "pages/c.html": "C",
    "theme/nav.html": "nav",
  });
  const site = new Site(files);
  site.build();
  return { files, site };
}

test("editing a page renders only that page", () => {
  const { files, site } = setUp();
  files.write("pages/c.html", "C2");
  assert.deepEqual(site.update(["pages/c.html"]), { rendered: ["c.html"], removed: [] });
  assert.equal(site.output.get("c.html"), "C2");
});

test("editing a partial renders the pages that include it", () => {
  const { files, site } = setUp();
  files.write("theme/nav.html", "menu");
  assert.deepEqual(site.update(["theme/nav.html"]).rendered, ["a.html", "b.html"]);
  assert.equal(site.output.get("b.html"), "B menu");
});

test("deleting a page removes its output", () => {
  const { files, site } = setUp();
  files.remove("pages/a.html");
  assert.deepEqual(site.update(["pages/a.html"]), { rendered: [], removed: ["a.html"] });
  assert.equal(site.output.has("a.html"), false);
});
