import assert from "node:assert/strict";
import { test } from "node:test";
import { Geocoder, type Request } from "../src/index.ts";

const POINT = { lat: 1, lon: 2 };

function setup(...statuses: number[]) {
  const paths: string[] = [];
  const sleeps: number[] = [];
  async function transport({ path }: Request) {
    paths.push(path);
    if (path === "/login") return { status: 200, body: { token: "t" } };
    return { status: statuses.shift() ?? 200, body: POINT };
  }
  const geocoder = new Geocoder({ transport, apiKey: "test", sleep: async (ms) => sleeps.push(ms) });
  return { geocoder, paths, sleeps };
}

test("lookups share a login", async () => {
  const { geocoder, paths } = setup(200, 404);
  assert.deepEqual(await geocoder.locateAll(["a", "b"]), [POINT, undefined]);
  assert.deepEqual(paths, ["/login", "/locate", "/locate"]);
});

test("a refused token is replaced", async () => {
  const { geocoder, paths } = setup(401);
  assert.deepEqual(await geocoder.locate("a"), POINT);
  assert.deepEqual(paths, ["/login", "/locate", "/login", "/locate"]);
});

test("two retries, then an error", async () => {
  const { geocoder, sleeps } = setup(429, 500, 503);
  await assert.rejects(geocoder.locate("a"), { name: "HttpError", status: 503 });
  assert.deepEqual(sleeps, [200, 400]);
});
