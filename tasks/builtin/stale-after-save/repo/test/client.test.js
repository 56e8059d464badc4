import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { ApiError, createClient, tickets } from "../src/index.js";

function setup() {
  const world = { time: 0, title: "old", status: 200, gets: 0 };
  async function transport({ method, body }) {
    if (method === "GET") world.gets++;
    else world.title = body.title;
    return { status: world.status, body: { title: world.title } };
  }
  return { world, client: createClient({ transport, now: () => world.time }) };
}

test("the same reads share a request, but not an object", async () => {
  const { world, client } = setup();
  const [a, b] = await Promise.all([client.get("/tickets", { a: 1, b: 2 }), client.get("/tickets", { b: 2, a: 1 })]);
  assert.equal(world.gets, 1);
  assert.notEqual(a, b);
});

test("an ageing answer is returned and refreshed", async () => {
  const { world, client } = setup();
  await client.get("/tickets/7");
  Object.assign(world, { time: 30_000, title: "new" });
  assert.equal((await client.get("/tickets/7")).title, "old");
  await turn();
  assert.equal((await client.get("/tickets/7")).title, "new");
  assert.equal(world.gets, 2);
});

test("errors are not cached", async () => {
  const { world, client } = setup();
  world.status = 503;
  await assert.rejects(client.get("/tickets/7"), ApiError);
  world.status = 200;
  assert.equal((await client.get("/tickets/7")).title, "old");
});

test("a rename shows in the ticket and in the list", async () => {
  const api = tickets(setup().client);
  await Promise.all([api.show(7), api.list("open")]);
  assert.equal((await api.rename(7, "new")).title, "new");
  assert.equal((await api.list("open")).title, "new");
});
