import assert from "node:assert/strict";
import { test } from "node:test";
import { Geocoder, type Request, type Response } from "../src/index.ts";

// Lets everything run that can. Nothing here waits on a lookup, so a deadlock is a plain failure.
async function settle() {
  for (let turn = 0; turn < 5; turn++) await new Promise((resolve) => setImmediate(resolve));
}

function setup(concurrency: number) {
  const open: { name: string; resolve(response: Response): void; reject(error: Error): void }[] = [];
  const sent: string[] = [];
  const sleepers: (() => void)[] = [];
  const outcome: Record<string, unknown> = {};
  let peak = 0;
  let logins = 0;
  const geocoder = new Geocoder({
    apiKey: "test",
    concurrency,
    sleep: () => new Promise<void>((resolve) => sleepers.push(resolve)),
    transport: (request: Request) =>
      new Promise<Response>((resolve, reject) => {
        const name = request.path === "/login" ? "login" : request.query!.address;
        sent.push(name);
        peak = Math.max(peak, open.push({ name, resolve, reject }));
      }),
  });
  function start(name: string) {
    const controller = new AbortController();
    geocoder.locate(name, { signal: controller.signal }).then(
      () => (outcome[name] = "found"),
      (error) => (outcome[name] = error.status ?? error.message),
    );
    return () => controller.abort(new Error("aborted"));
  }
  async function underWay() {
    await settle();
    assert.ok(peak <= concurrency, `${peak} requests at once`);
    return open.map((request) => request.name);
  }
  async function answer(name: string, status: number | Error = 200) {
    const index = (await underWay()).indexOf(name);
    assert.notEqual(index, -1, `${name} was not sent`);
    const [request] = open.splice(index, 1);
    if (status instanceof Error) request.reject(status);
    else request.resolve({ status, body: name === "login" ? { token: `t${++logins}` } : { lat: 1, lon: 2 } });
    await underWay();
  }
  async function drain() {
    while ((await underWay()).length > 0) await answer(open[0].name);
  }
  async function wake() {
    assert.equal(sleepers.length, 1);
    sleepers.pop()!();
    await settle();
  }
  return { start, underWay, answer, drain, wake, sent, sleepers, outcome };
}

async function loggedIn(concurrency: number) {
  const vendor = setup(concurrency);
  vendor.start("warm-up");
  await vendor.answer("login");
  await vendor.answer("warm-up");
  vendor.sent.length = 0;
  delete vendor.outcome["warm-up"];
  return vendor;
}

test("a burst on a new client fills the slots, in order, and finishes", async () => {
  const v = setup(2);
  for (const name of "abcde") v.start(name);
  await v.answer("login");
  assert.deepEqual(await v.underWay(), ["a", "b"]);
  await v.answer("b");
  assert.deepEqual(await v.underWay(), ["a", "c"]);
  await v.drain();
  assert.deepEqual(v.sent, ["login", ..."abcde"]);
  assert.deepEqual(Object.values(v.outcome), Array(5).fill("found"));
});

test("a token refused in every slot is replaced by one login", async () => {
  const v = await loggedIn(2);
  for (const name of "ab") v.start(name);
  await v.answer("a", 401);
  await v.answer("b", 401);
  await v.drain();
  assert.deepEqual(v.sent.toSorted(), ["a", "a", "b", "b", "login"]);
  assert.deepEqual(v.outcome, { a: "found", b: "found" });
});

test("a late refusal of the old token causes no further login", async () => {
  const v = await loggedIn(2);
  for (const name of "ab") v.start(name);
  await v.answer("a", 401);
  await v.answer("login");
  await v.answer("b", 401);
  assert.deepEqual(await v.underWay(), ["a", "b"]);
});

test("a login counts towards the limit", async () => {
  const v = await loggedIn(1);
  for (const name of "abc") v.start(name);
  await v.answer("a", 401);
  await v.drain();
  assert.deepEqual(v.outcome, { a: "found", b: "found", c: "found" });
});

test("a lookup that is backing off holds no slot, and rejoins at the back", async () => {
  const v = await loggedIn(1);
  for (const name of "abc") v.start(name);
  await v.answer("a", 429);
  assert.deepEqual(await v.underWay(), ["b"]);
  await v.wake();
  await v.drain();
  assert.deepEqual(v.sent, [..."abca"]);
  assert.equal(v.outcome.a, "found");
});

test("a transport error frees the slot", async () => {
  const v = await loggedIn(1);
  for (const name of "ab") v.start(name);
  await v.answer("a", new Error("reset"));
  await v.answer("b");
  assert.deepEqual(v.outcome, { a: "reset", b: "found" });
});

test("a failed login fails its lookups, and the next one tries again", async () => {
  const v = setup(2);
  for (const name of "abc") v.start(name);
  await v.answer("login", 403);
  assert.deepEqual(v.outcome, { a: 403, b: 403, c: 403 });
  v.start("d");
  await v.drain();
  assert.deepEqual(v.sent, ["login", "login", "d"]);
});

test("lookups aborted in the queue reject at once and cost no slot", async () => {
  const v = await loggedIn(2);
  const [, , abortC, abortD] = [..."abcdef"].map(v.start);
  await settle();
  abortC();
  abortD();
  await settle();
  assert.deepEqual(v.outcome, { c: "aborted", d: "aborted" });
  await v.answer("a");
  await v.answer("b");
  assert.deepEqual(await v.underWay(), ["e", "f"]);
});

test("an abort in flight keeps the slot and leaves the queue alone", async () => {
  const v = await loggedIn(1);
  const [, abortB] = [..."abcd"].map(v.start);
  await v.answer("a");
  abortB();
  assert.deepEqual(await v.underWay(), ["b"]);
  await v.drain();
  assert.deepEqual(v.sent, [..."abcd"]);
});

test("a lookup aborted while backing off is not retried", async () => {
  const v = await loggedIn(1);
  const abort = v.start("a");
  await v.answer("a", 503);
  abort();
  await v.wake();
  assert.deepEqual([v.sent, v.outcome], [["a"], { a: "aborted" }]);
});

test("aborting the lookup that began a login spares the others", async () => {
  const v = setup(2);
  const [abortA] = [..."ab"].map(v.start);
  await settle();
  abortA();
  await v.drain();
  assert.deepEqual([v.sent, v.outcome], [["login", "b"], { a: "aborted", b: "found" }]);
});

test("a lookup that is aborted from the start sends nothing, not even a login", async () => {
  const sent: string[] = [];
  const geocoder = new Geocoder({
    apiKey: "test",
    transport: async ({ path }) => (sent.push(path), { status: 200, body: { token: "t" } }),
  });
  await assert.rejects(geocoder.locate("a", { signal: AbortSignal.abort(new Error("aborted")) }), /aborted/);
  await settle();
  assert.deepEqual(sent, []);
});
