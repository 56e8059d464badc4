import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryFiles, Site } from "../src/index.js";

function build(sources) {
  const site = new Site(new MemoryFiles(sources));
  site.build();
  return site;
}

test("variables reach nested partials", () => {
  const site = build({
    "pages/a.html": "title: A\n---\n{{> head }}",
    "pages/b.html": "title: B\n---\n{{> head }}",
    "theme/head.html": "<head>{{> title }}</head>",
    "theme/title.html": "{{ title }}",
  });
  assert.deepEqual([...site.output.values()], ["<head>A</head>", "<head>B</head>"]);
});

test("the site's partial replaces the theme's", () => {
  const site = build({
    "pages/a.html": "{{> logo }}",
    "partials/logo.html": "ours",
    "theme/logo.html": "stock",
  });
  assert.equal(site.output.get("a.html"), "ours");
});

test("broken pages do not stop the build", () => {
  const site = build({
    "pages/fine.html": "fine",
    "pages/loop.html": "{{> x }}",
    "pages/missing.html": "{{> nope }}",
    "partials/x.html": "{{> y }}",
    "partials/y.html": "{{> x }}",
  });
  assert.deepEqual([...site.output.keys()], ["fine.html"]);
  assert.equal(site.errors.get("loop.html"), "include loop: x > y > x");
  assert.equal(site.errors.get("missing.html"), "missing partial: nope");
});
