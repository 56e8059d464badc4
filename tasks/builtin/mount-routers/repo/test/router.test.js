import assert from "node:assert/strict";
import { test } from "node:test";
import { createRouter } from "../src/index.js";

const say = (body) => () => ({ body });
const get = (router, url) => router.handle({ method: "GET", url });

test("the most specific route wins", async () => {
  const app = createRouter().get("/*all", say("rest")).get("/a/:id", say("param")).get("/a/new", say("literal"));
  assert.equal((await get(app, "/a/new/")).body, "literal");
  assert.equal((await get(app, "/a/1")).body, "param");
  assert.equal((await get(app, "/a/1/2")).body, "rest");
});

test("refusals go through middleware", async () => {
  const seen = [];
  const app = createRouter().post("/a", say("made"));
  app.use(async (request, next) => {
    const response = await next();
    seen.push(response.status);
    return response;
  });
  for (const url of ["/a", "/b", "/%zz"]) await get(app, url);
  assert.deepEqual(seen, [405, 404, 400]);
});

test("errors go to onError, or are a 500", async () => {
  const app = createRouter().get("/", () => Promise.reject(new Error("no")));
  assert.equal((await get(app, "/")).status, 500);
  app.onError((error) => ({ status: 503, body: error.message }));
  assert.deepEqual(await get(app, "/"), { status: 503, headers: {}, body: "no" });
});

test("links round-trip", async () => {
  const app = createRouter().get("/f/:name", (request) => ({ body: request.params.name }), { name: "file" });
  assert.equal((await get(app, app.url("file", { name: "a/b%" }))).body, "a/b%");
});

test("a conflict is refused", () => {
  const app = createRouter().get("/a/:id", say(""));
  assert.throws(() => app.get("/a/:key", say("")), { code: "CONFLICT" });
  assert.equal(app.routes().length, 1);
});
