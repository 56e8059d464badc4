import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryFiles, Site } from "../src/index.js";

const HANDBOOK = {
  "pages/about.html": "about {{> footer }}",
  "pages/index.html": "index {{> footer }}",
  "pages/plain.html": "plain",
  "pages/team.html": "team {{> layout }}",
  "theme/layout.html": "<main>{{> footer }}</main>",
  "theme/footer.html": "<footer>{{> legal }}</footer>",
  "partials/legal.html": "2023",
};
const WITH_FOOTER = ["about.html", "index.html", "team.html"];

// `change` applies a batch (null deletes a file) and compares the site with a clean build.
function watch(sources) {
  const files = new MemoryFiles(sources);
  const reads = [];
  const site = new Site({
    list: (prefix) => files.list(prefix),
    read(path) {
      reads.push(path);
      return files.read(path);
    },
  });
  site.build();
  function change(batch) {
    for (const [path, text] of Object.entries(batch)) {
      if (text === null) files.remove(path);
      else files.write(path, text);
    }
    reads.length = 0;
    const report = site.update(Object.keys(batch));
    const clean = new Site(files);
    clean.build();
    assert.deepEqual(site.output, clean.output);
    assert.deepEqual(site.errors, clean.errors);
    return report;
  }
  return { site, change, reads };
}

test("a nested partial's edit reaches every page, each time", () => {
  const { site, change } = watch(HANDBOOK);
  for (const year of ["2024", "2025"]) {
    assert.deepEqual(change({ "partials/legal.html": year }), { rendered: WITH_FOOTER, removed: [] });
    assert.equal(site.output.get("team.html"), `team <main><footer>${year}</footer></main>`);
  }
});

test("a page is not charged with another page's or a sibling's partials", () => {
  const { change } = watch({
    ...HANDBOOK,
    "pages/about.html": "{{> banner }} {{> footer }}",
    "partials/banner.html": "old",
  });
  assert.deepEqual(change({ "partials/banner.html": "new" }).rendered, ["about.html"]);
});

test("a new override replaces the theme's partial", () => {
  const { site, change } = watch(HANDBOOK);
  assert.deepEqual(change({ "partials/footer.html": "ours" }).rendered, WITH_FOOTER);
  assert.equal(site.output.get("team.html"), "team <main>ours</main>");
});

test("deleting an override brings back the theme's partial", () => {
  const { change } = watch({ ...HANDBOOK, "partials/footer.html": "ours" });
  assert.deepEqual(change({ "partials/footer.html": null }).rendered, WITH_FOOTER);
  assert.deepEqual(change({ "partials/legal.html": "2024" }).rendered, WITH_FOOTER);
});

test("editing an overridden theme partial renders nothing", () => {
  const { change } = watch({ ...HANDBOOK, "partials/footer.html": "ours" });
  assert.deepEqual(change({ "theme/footer.html": "unused" }).rendered, []);
});

test("a partial that is no longer included renders nothing", () => {
  const { change } = watch(HANDBOOK);
  change({ "pages/index.html": "index" });
  assert.deepEqual(change({ "partials/legal.html": "2024" }).rendered, ["about.html", "team.html"]);
  change({ "theme/footer.html": "bare" });
  assert.deepEqual(change({ "partials/legal.html": "2025" }).rendered, []);
});

test("creating a missing partial repairs the pages, in either folder", () => {
  for (const folder of ["partials", "theme"]) {
    const { site, change } = watch({ ...HANDBOOK, "partials/legal.html": "{{> year }}" });
    assert.equal(site.errors.get("team.html"), "missing partial: year");
    assert.deepEqual(change({ [`${folder}/year.html`]: "2024" }).rendered, WITH_FOOTER);
    assert.equal(site.errors.size, 0);
  }
});

test("correcting a typo in a partial repairs the pages", () => {
  const { site, change } = watch({ ...HANDBOOK, "theme/footer.html": "{{> leagl }}" });
  assert.deepEqual(change({ "theme/footer.html": "{{> legal }}" }).rendered, WITH_FOOTER);
  assert.equal(site.errors.size, 0);
});

test("breaking an include loop repairs the pages, from either side", () => {
  for (const path of ["partials/x.html", "partials/y.html"]) {
    const { site, change } = watch({
      "pages/a.html": "{{> x }}",
      "pages/b.html": "{{> y }}",
      "partials/x.html": "{{> y }}",
      "partials/y.html": "{{> x }}",
    });
    assert.equal(site.errors.get("a.html"), "include loop: x > y > x");
    assert.equal(site.errors.get("b.html"), "include loop: y > x > y");
    change({ [path]: "end" });
    assert.equal(site.errors.size, 0);
  }
});

test("an unrelated change does not retry a broken page", () => {
  const { change } = watch({ ...HANDBOOK, "pages/broken.html": "{{> nope }}" });
  assert.deepEqual(change({ "partials/unused.html": "x" }).rendered, []);
  assert.deepEqual(change({ "pages/plain.html": "edited" }).rendered, ["plain.html"]);
});

test("a deleted page stays deleted", () => {
  const { change } = watch(HANDBOOK);
  assert.deepEqual(change({ "pages/about.html": null }), { rendered: [], removed: ["about.html"] });
  assert.deepEqual(change({ "partials/legal.html": "2024" }), {
    rendered: ["index.html", "team.html"],
    removed: [],
  });
});

test("an update reads each partial once and no unaffected page", () => {
  const { change, reads } = watch(HANDBOOK);
  change({ "partials/legal.html": "2024" });
  for (const path of ["partials/legal.html", "theme/footer.html", "theme/layout.html"]) {
    assert.ok(reads.filter((read) => read === path).length <= 1, `${path} was read again`);
  }
  assert.ok(!reads.includes("pages/plain.html"));
});

test("a long editing session never goes stale", () => {
  let state = 7;
  const below = (n) => (state = (state * 48271) % 2147483647) % n;
  const names = ["a", "b", "c", "d", "e"];
  const { change } = watch({});
  for (let step = 0; step < 400; step++) {
    const batch = {};
    for (let count = 1 + below(2); count > 0; count--) {
      const path = `${["pages", "partials", "theme"][below(3)]}/${names[below(5)]}.html`;
      const includes = Array.from({ length: below(3) }, () => `{{> ${names[below(5)]} }}`);
      batch[path] = below(4) === 0 ? null : `${step}${includes.join("")}`;
    }
    change(batch);
  }
});
