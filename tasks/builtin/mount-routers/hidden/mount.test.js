import assert from "node:assert/strict";
import { test } from "node:test";
import { createRouter } from "../src/index.js";

const say = (body) => () => ({ body });
const echo = (request) => ({ body: request.params });
const fail = (message) => () => Promise.reject(new Error(message));
const call = (router, url, method = "GET") => router.handle({ method, url });
const body = async (...args) => (await call(...args)).body;
const patterns = (router) => router.routes().map(({ pattern }) => pattern);
const trace = (log, label) => async (request, next) => {
  log.push(label);
  const response = await next();
  log.push(`${label} ${response.status}`);
  return response;
};

test("a mounted route gets the prefix's parameters, decoded once", async () => {
  const app = createRouter();
  assert.equal(app.mount("/orgs/:org", createRouter().get("/files/*path", echo)), app);
  assert.deepEqual(await body(app, "/orgs/a%2Fb/files/x/100%2525"), { org: "a/b", path: "x/100%25" });
  assert.equal((await call(app, "/files/x")).status, 404);
});

test("root patterns and trailing slashes join cleanly", async () => {
  const app = createRouter()
    .mount("/billing/", createRouter().get("/", say("home")))
    .mount("/", createRouter().get("/health", say("ok")));
  assert.deepEqual(patterns(app), ["/billing", "/health"]);
  assert.deepEqual([await body(app, "/billing"), await body(app, "/health")], ["home", "ok"]);
});

test("specificity decides between routers", async () => {
  const app = createRouter().get("/b/*rest", say("app rest")).get("/b/export", say("app literal"));
  app.mount("/b", createRouter().get("/:id", say("first param")));
  app.mount("/b", createRouter().get("/new", say("second literal")));
  const answers = await Promise.all(["/b/1/2", "/b/export", "/b/1", "/b/new"].map((url) => body(app, url)));
  assert.deepEqual(answers, ["app rest", "app literal", "first param", "second literal"]);
});

test("405 and HEAD take every router into account", async () => {
  const app = createRouter().delete("/b/:id", say("gone"));
  app.mount("/b", createRouter().get("/:id", () => ({ status: 203, body: "one" })));
  app.mount("/b", createRouter().put("/:id", say("put")));
  const refused = await call(app, "/b/1", "POST");
  assert.deepEqual([refused.status, refused.headers.allow], [405, "DELETE, GET, HEAD, PUT"]);
  assert.deepEqual(await call(app, "/b/1", "HEAD"), { status: 203, headers: {}, body: undefined });
});

test("a child's middleware runs inside the parent's, for its own routes only", async () => {
  const log = [];
  const child = createRouter().use(trace(log, "child")).get("/mine", say(""));
  const app = createRouter().mount("/b", child).use(trace(log, "app")).get("/b/other", say(""));
  await call(app, "/b/mine");
  assert.deepEqual(log.splice(0), ["app", "child", "child 200", "app 200"]);
  await call(app, "/b/other");
  await call(app, "/b/none");
  await call(app, "/b/mine", "POST");
  assert.deepEqual(log, ["app", "app 200", "app", "app 404", "app", "app 405"]);
});

test("everyone sees one request, with the whole path and route", async () => {
  const seen = [];
  const note = (request, next) => {
    seen.push({ request, params: { ...request.params }, route: { ...request.route }, path: request.path });
    return next?.();
  };
  const child = createRouter().use(note).get("/i/:id", (request) => note(request), { name: "invoice" });
  await call(createRouter().use(note).mount("/o/:org", child, { name: "billing" }), "/o/n/i/4?x=1");
  assert.equal(seen.length, 3);
  for (const { request, ...fields } of seen) {
    assert.equal(request, seen[0].request);
    assert.deepEqual(fields, {
      params: { org: "n", id: "4" },
      route: { method: "GET", pattern: "/o/:org/i/:id", name: "billing.invoice" },
      path: "/o/n/i/4",
    });
  }
});

test("a child's onError answers inside the parent's middleware, for the child only", async () => {
  const log = [];
  const child = createRouter().get("/x", fail("handler")).onError((error) => ({ status: 402, body: error.message }));
  const app = createRouter().use(trace(log, "app")).mount("/b", child).get("/b/y", fail("app's own"));
  assert.equal(await body(app, "/b/x"), "handler");
  assert.deepEqual(log, ["app", "app 402"]);
  child.use(fail("child middleware"));
  assert.equal(await body(app, "/b/x"), "child middleware");
  assert.equal((await call(app, "/b/y")).status, 500);
  app.use(fail("app middleware"));
  assert.equal((await call(app, "/b/x")).status, 500);
});

test("errors that a child doesn't deal with carry on outwards", async () => {
  const app = createRouter().onError((error) => ({ status: 503, body: error.message }));
  app.mount("/a", createRouter().get("/", fail("plain")));
  app.mount("/b", createRouter().get("/", fail("first")).onError(fail("second")));
  assert.deepEqual([await body(app, "/a"), await body(app, "/b")], ["plain", "second"]);
});

test("names follow nested mounts", () => {
  const leaf = createRouter().get("/:id", echo, { name: "show" }).post("/", echo).put("/:id", echo);
  const team = createRouter().mount("/invoices", leaf, { name: "invoice" });
  const app = createRouter().mount("/o/:org", team, { name: "billing" }).mount("/old", team);
  assert.equal(app.url("billing.invoice.show", { org: "a b", id: 4 }), "/o/a%20b/invoices/4");
  assert.equal(app.url("invoice.show", { id: 4 }), "/old/invoices/4");
  assert.deepEqual(app.routes().map(({ name }) => name).filter(Boolean), ["billing.invoice.show", "invoice.show"]);
  assert.throws(() => app.url("show", { id: 4 }), { code: "BAD_LINK" });
});

test("late additions count at every depth and under every prefix", async () => {
  const log = [];
  const [app, team, leaf] = [createRouter(), createRouter(), createRouter()];
  app.mount("/v1", team, { name: "v1" }).mount("/v2", team, { name: "v2" });
  await call(app, "/v1/l/x");
  team.mount("/l", leaf);
  leaf.get("/x", fail("late"), { name: "x" }).onError(() => ({ status: 409 }));
  team.use(trace(log, "team"));
  for (const version of ["v1", "v2"]) assert.equal((await call(app, app.url(`${version}.x`))).status, 409);
  assert.deepEqual(log, ["team", "team 409", "team", "team 409"]);
});

test("a mounted router still answers on its own", async () => {
  const log = [];
  const child = createRouter().get("/:id", echo, { name: "show" }).get("/bad", fail("no"));
  createRouter().use(trace(log, "app")).onError(say("app")).mount("/o/:org", child, { name: "c" });
  assert.deepEqual(await body(child, "/4"), { id: "4" });
  assert.equal((await call(child, "/bad")).status, 500);
  assert.deepEqual([child.url("show", { id: 4 }), patterns(child), log], ["/4", ["/:id", "/bad"], []]);
});

test("a conflicting mount throws and changes nothing", () => {
  const app = createRouter().get("/b/:id", echo, { name: "show" });
  const child = createRouter().get("/a/fine", echo).get("/:key", echo);
  assert.throws(() => app.mount("/b", child), { code: "CONFLICT" });
  assert.throws(() => app.mount("/c", createRouter().get("/", echo, { name: "show" })), { code: "CONFLICT" });
  child.get("/later/on", echo);
  assert.deepEqual(patterns(app), ["/b/:id"]);
});

test("the parent cannot redeclare a mounted route", () => {
  const app = createRouter().mount("/b", createRouter().get("/:id", echo));
  assert.throws(() => app.get("/b/:key", echo), { code: "CONFLICT" });
});

test("a late route that conflicts further up is refused everywhere", () => {
  const [leaf, team] = [createRouter(), createRouter()];
  team.mount("/l", leaf);
  const other = createRouter().mount("/t", team);
  const app = createRouter().get("/v2/l/x", echo).mount("/v1", team).mount("/v2", team);
  assert.throws(() => leaf.get("/x", echo), { code: "CONFLICT" });
  assert.throws(() => leaf.mount("/x", createRouter().get("/", echo)), { code: "CONFLICT" });
  assert.deepEqual([leaf, team, other, app].map(patterns), [[], [], [], ["/v2/l/x"]]);
});

test("a late route cannot get the same name twice through two mounts", () => {
  const child = createRouter();
  const app = createRouter().mount("/v1", child).mount("/v2", child);
  assert.throws(() => child.get("/x", echo, { name: "x" }), { code: "CONFLICT" });
  child.get("/x", echo);
  assert.deepEqual(patterns(app), ["/v1/x", "/v2/x"]);
});

test("the joined pattern must be a valid one", () => {
  const app = createRouter();
  const child = createRouter().get("/a", echo);
  assert.throws(() => app.mount("b", child), { code: "BAD_PATTERN" });
  assert.throws(() => app.mount("/*all", child), { code: "BAD_PATTERN" });
  app.mount("/o/:id", child);
  assert.throws(() => child.get("/:id", echo), { code: "BAD_PATTERN" });
  assert.deepEqual([patterns(app), patterns(child)], [["/o/:id/a"], ["/a"]]);
});
