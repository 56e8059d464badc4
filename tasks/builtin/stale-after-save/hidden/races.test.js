import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { createClient } from "../src/index.js";

const TICKET = "/tickets/7";

// The server takes a read's answer when the request is sent, and applies a write just before it
// responds. A response is immediate, unless the request was made inside `slow`.
function setup() {
  const world = { time: 0, title: "old", gets: 0 };
  let gate;
  async function transport({ method, body }) {
    const answer = { title: world.title };
    if (method === "GET") world.gets++;
    const outcome = gate ? await gate : 200;
    if (method !== "GET") world.title = body.title;
    if (outcome instanceof Error) throw outcome;
    return { status: outcome, body: answer };
  }
  const client = createClient({ transport, now: () => world.time });

  async function watch(promise) {
    const call = { result: "pending" };
    promise.then(
      (value) => (call.result = value?.title),
      () => (call.result = "failed"),
    );
    await turn();
    return call;
  }
  async function slow(action) {
    let open;
    gate = new Promise((resolve) => (open = resolve));
    const call = await watch(action());
    gate = undefined;
    call.respond = async (outcome = 200) => {
      open(outcome);
      await turn();
    };
    return call;
  }
  return {
    world,
    client,
    startRead: (path = TICKET, query) => watch(client.get(path, query)),
    read: async (path = TICKET, query) => (await watch(client.get(path, query))).result,
    slowRead: (path = TICKET, query) => slow(() => client.get(path, query)),
    save: (title = "new") => watch(client.patch(TICKET, { title })),
    slowSave: (title = "new") => slow(() => client.patch(TICKET, { title })),
  };
}

test("a poll answered during a save is not served after it", async () => {
  const { read, slowSave } = setup();
  const save = await slowSave();
  assert.equal(await read(), "old");
  await save.respond();
  assert.equal(await read(), "new");
});

test("a poll that lands after a save is answered but not cached", async () => {
  const { read, slowRead, save } = setup();
  const poll = await slowRead();
  await save();
  await poll.respond();
  assert.match(poll.result, /^(old|new)$/);
  assert.equal(await read(), "new");
});

test("a read after a save neither joins an older request nor is overwritten by it", async () => {
  const { world, read, slowRead, slowSave } = setup();
  const save = await slowSave();
  const poll = await slowRead();
  await save.respond();
  assert.equal(await read(), "new");
  await poll.respond();
  assert.equal(await read(), "new");
  assert.equal(world.gets, 2);
});

for (const [name, outcome] of [["answer", 200], ["failure", 503]]) {
  test(`an outdated request's ${name} does not stop its successor being shared`, async () => {
    const { world, startRead, slowRead, save } = setup();
    const outdated = await slowRead();
    await save();
    const successor = await slowRead();
    await outdated.respond(outcome);
    const third = await startRead();
    await successor.respond();
    assert.deepEqual([successor.result, third.result, world.gets], ["new", "new", 2]);
  });
}

for (const [name, outcome] of [["an error status", 504], ["a lost connection", new Error("reset")]]) {
  test(`a save that ends in ${name} still counts`, async () => {
    const { read, slowSave } = setup();
    const save = await slowSave();
    await read();
    await save.respond(outcome);
    assert.equal(save.result, "failed");
    assert.equal(await read(), "new");
  });
}

test("each of two overlapping saves counts when it ends", async () => {
  const { read, slowSave } = setup();
  const first = await slowSave("first");
  const second = await slowSave("second");
  await second.respond();
  assert.equal(await read(), "second");
  await first.respond();
  assert.equal(await read(), "first");
});

test("a background refresh cannot bring the old title back", async () => {
  const { world, read, slowRead, save } = setup();
  await read();
  world.time = 40_000;
  const refresh = await slowRead();
  assert.equal(refresh.result, "old");
  await save();
  assert.equal(await read(), "new");
  await refresh.respond();
  assert.equal(await read(), "new");
});

test("an outdated refresh does not block the next one", async () => {
  const { world, read, slowRead, save } = setup();
  await read();
  world.time = 40_000;
  await slowRead();
  await save();
  await read();
  Object.assign(world, { time: 80_000, title: "newer" });
  assert.equal(await read(), "new");
  assert.equal(await read(), "newer");
});

test("a read shares a refresh that outlasts the cached answer", async () => {
  const { world, read, startRead, slowRead } = setup();
  await read();
  Object.assign(world, { time: 299_000, title: "new" });
  const refresh = await slowRead();
  await read();
  world.time = 301_000;
  const waiting = await startRead();
  await refresh.respond();
  assert.deepEqual([waiting.result, world.gets], ["new", 2]);
});

test("a failed refresh is ignored", async () => {
  const { world, read, slowRead } = setup();
  await read();
  world.time = 40_000;
  await (await slowRead()).respond(new Error("reset"));
  assert.equal(await read(), "old");
});

test("requests under way above and below the saved path are outdated too", async () => {
  const { read, slowRead, save } = setup();
  const list = await slowRead("/tickets", { status: "open" });
  const comments = await slowRead("/tickets/7/comments");
  await save();
  await list.respond();
  await comments.respond();
  assert.equal(await read("/tickets", { status: "open" }), "new");
  assert.equal(await read("/tickets/7/comments"), "new");
});

test("a save costs unaffected reads nothing", async () => {
  const { world, read, startRead, slowRead, save } = setup();
  await read("/tickets/8");
  const neighbour = await slowRead("/tickets/70");
  await save();
  const joined = await startRead("/tickets/70");
  await neighbour.respond();
  assert.deepEqual([joined.result, await read("/tickets/70"), await read("/tickets/8")], ["old", "old", "old"]);
  assert.equal(world.gets, 2);
});

test("reads during a slow save are still shared and cached", async () => {
  const { world, read, slowSave } = setup();
  await slowSave();
  assert.deepEqual([await read(), await read(), world.gets], ["old", "old", 1]);
});

test("nothing requested before a reset is served after it", async () => {
  const { world, client, read, slowRead } = setup();
  await read("/profile");
  world.time = 40_000;
  const refresh = await slowRead("/profile");
  const load = await slowRead();
  client.reset();
  world.title = "other account";
  assert.equal(await read(), "other account");
  await refresh.respond();
  await load.respond();
  assert.deepEqual([await read(), await read("/profile")], ["other account", "other account"]);
});
