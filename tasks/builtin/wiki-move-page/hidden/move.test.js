import assert from "node:assert/strict";
import { test } from "node:test";
import { Wiki, WikiError } from "../src/index.js";

function wikiOf(pages) {
  const wiki = new Wiki();
  for (const [path, text] of Object.entries(pages)) wiki.write(path, text);
  return wiki;
}

const links = (...targets) => targets.map((target) => `[x](${target})`).join(" ");

// The text of `page` after another page moves.
function inbound(page, text, from, to) {
  const wiki = wikiOf({ [page]: text, [from]: "moved" });
  wiki.move(from, to);
  return wiki.read(page);
}

// The text of a page after it moves.
function outbound(text, from, to) {
  const wiki = wikiOf({ [from]: text });
  wiki.move(from, to);
  return wiki.read(to);
}

function assertRefused(wiki, from, to, code) {
  const state = () => wiki.list().map((path) => [path, wiki.history(path), wiki.backlinks(path)]);
  const before = state();
  let calls = 0;
  wiki.subscribe(() => calls++);
  assert.throws(
    () => wiki.move(from, to),
    (error) => error instanceof WikiError && error.code === code,
  );
  assert.deepEqual(state(), before);
  assert.equal(calls, 0);
}

test("the page moves with its history", () => {
  const wiki = wikiOf({ "a.md": "one" });
  wiki.write("a.md", "two");
  wiki.move("a.md", "sub/b.md");
  assert.deepEqual(wiki.list(), ["sub/b.md"]);
  assert.deepEqual(wiki.history("sub/b.md"), ["one", "two"]);
  wiki.write("a.md", "new");
  assert.deepEqual(wiki.history("a.md"), ["new"]);
});

test("inbound links keep their start", () => {
  const text = links("/guide/a.md", "a.md", "./a.md", "../guide/a.md");
  assert.equal(
    inbound("guide/p.md", text, "guide/a.md", "guide/ops/b.md"),
    links("/guide/ops/b.md", "ops/b.md", "./ops/b.md", "ops/b.md"),
  );
  assert.equal(
    inbound("guide/p.md", text, "guide/a.md", "guides/b.md"),
    links("/guides/b.md", "../guides/b.md", "../guides/b.md", "../guides/b.md"),
  );
});

test("short names stay short where they can", () => {
  const text = links("a", "/a#top");
  assert.equal(inbound("p.md", text, "a.md", "v1.2/b.md"), links("v1.2/b", "/v1.2/b#top"));
  assert.equal(inbound("p.md", text, "a.md", "v1.2.md"), links("v1.2.md", "/v1.2.md#top"));
});

test("folder links stay folder links where they can", () => {
  const move = (to) => inbound("guide/p.md", links("../ops/", "/ops/#top"), "ops/index.md", to);
  assert.equal(move("run/index.md"), links("../run/", "/run/#top"));
  assert.equal(move("guide/index.md"), links("./", "/guide/#top"));
  assert.equal(move("index.md"), links("../", "/#top"));
  assert.equal(move("ops/intro.md"), links("../ops/intro.md", "/ops/intro.md#top"));
});

test("names are decoded and encoded", () => {
  assert.equal(
    inbound("p.md", links("on%20call.md#rota"), "on call.md", "q&a/C# (50%).md"),
    links("q%26a/C%23%20%2850%25%29.md#rota"),
  );
});

test("only the path of a link changes", () => {
  const page = (path) =>
    `See a.md or [a.md](${path}#a.md  "a.md"), [ref][a.md].\r\n\r\n[a.md]:  ${path} "a.md"\r\n[end](${path})`;
  assert.equal(inbound("p.md", page("a.md"), "a.md", "archive/old.md"), page("archive/old.md"));
});

test("code is left alone, and links around it are not", () => {
  const page = (path) =>
    `\`[x](a.md)\` [\`a\`](${path})\n\`\`\`md\n[x](a.md)\n[r]: a.md\n\`\`\`\n[x](${path})\n[r]: ${path}\n`;
  assert.equal(inbound("p.md", page("a.md"), "a.md", "sub/b.md"), page("sub/b.md"));
});

test("links that only look alike are left alone", () => {
  const others = ["sub/a.md", "data.md", "a.md.bak", "https://example.com/a.md", "//a.md", "./b.md"];
  assert.equal(inbound("p.md", links(...others, "a.md"), "a.md", "b.md"), links(...others, "b.md"));
});

test("the moved page's links still lead where they did", () => {
  assert.equal(
    outbound("[x](unwritten#top) ![x](./img/logo.png) [x](./)\n[r]: tools.md", "guide/a.md", "ops/a.md"),
    "[x](../guide/unwritten#top) ![x](../guide/img/logo.png) [x](../guide/)\n[r]: ../guide/tools.md",
  );
});

test("links that still work are not tidied", () => {
  const text = links("/x/../faq.md", "../ops/../faq", "../q&a.md", "#top", "mailto:help@example.com");
  assert.equal(outbound(text, "guide/a.md", "ops/a.md"), text);
});

test("links from the page to itself follow it", () => {
  const text = links("a.md#top", "/guide/a");
  assert.equal(outbound(text, "guide/a.md", "ops/b.md"), links("b.md#top", "/ops/b"));
  assert.equal(outbound(text, "guide/a.md", "ops/a.md"), links("a.md#top", "/ops/a"));
});

test("each changed page gets one revision", () => {
  const pages = { "a.md": links("p.md", "a.md"), "p.md": links("a.md", "a"), "q.md": links("p.md") };
  const wiki = wikiOf(pages);
  wiki.move("a.md", "sub/b.md");
  assert.deepEqual(wiki.history("sub/b.md"), [pages["a.md"], links("../p.md", "b.md")]);
  assert.deepEqual(wiki.history("p.md"), [pages["p.md"], links("sub/b.md", "sub/b")]);
  assert.deepEqual(wiki.history("q.md"), [pages["q.md"]]);
});

test("backlinks are current, even if the moved text did not change", () => {
  const wiki = wikiOf({ "a.md": links("/p.md"), "p.md": links("a.md"), "q.md": links("b.md") });
  wiki.move("a.md", "b.md");
  assert.deepEqual(wiki.backlinks("a.md"), []);
  assert.deepEqual(wiki.backlinks("b.md"), ["p.md", "q.md"]);
  assert.deepEqual(wiki.backlinks("p.md"), ["b.md"]);
});

test("listeners hear once, when everything is in place", () => {
  const wiki = wikiOf({ "z.md": links("m.md"), "m.md": "text", "c.md": links("m"), "d.md": "other" });
  const calls = [];
  wiki.subscribe((changes) => calls.push([changes, wiki.list(), wiki.backlinks("e.md")]));
  wiki.move("m.md", "e.md");
  const changes = [
    { type: "write", path: "c.md" },
    { type: "write", path: "e.md" },
    { type: "remove", path: "m.md" },
    { type: "write", path: "z.md" },
  ];
  assert.deepEqual(calls, [[changes, ["c.md", "d.md", "e.md", "z.md"], ["c.md", "z.md"]]]);
});

test("bad arguments are refused without effect", () => {
  const wiki = wikiOf({ "a.md": links("p.md"), "p.md": links("a.md") });
  assertRefused(wiki, "nope.md", "b.md", "NOT_FOUND");
  assertRefused(wiki, "a.md", "p.md", "EXISTS");
  assertRefused(wiki, "a.md", "a.md", "EXISTS");
  assertRefused(wiki, "a.md", "../b.md", "BAD_PATH");
});

test("a lock on the page or on a linking page refuses the whole move", () => {
  for (const locked of ["m.md", "z.md"]) {
    const wiki = wikiOf({ "a.md": links("m.md"), "m.md": "text", "z.md": links("m.md") });
    wiki.lock(locked);
    assertRefused(wiki, "m.md", "n.md", "LOCKED");
  }
});

test("a lock on a page that needs no change is no obstacle", () => {
  const wiki = wikiOf({ "a.md": links("p.md"), "p.md": "`[x](a.md)`" });
  wiki.lock("p.md");
  wiki.move("a.md", "sub/a.md");
  assert.deepEqual(wiki.list(), ["p.md", "sub/a.md"]);
});
