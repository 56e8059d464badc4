import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryJournal, Queue } from "../src/index.js";

// `q` is the current queue; `drain` runs all that can run now and gives the payloads.
function setup(options, entries) {
  const journal = new MemoryJournal(entries);
  const env = {
    time: 0,
    open() {
      env.q = new Queue({ journal, now: () => env.time, leaseMs: 100, ...options });
    },
    add(...names) {
      return names.map((name) => env.q.enqueue(name, { key: name[0] }));
    },
    drain() {
      const ran = [];
      for (let job; ran.length < 50 && (job = env.q.claim()); ) {
        ran.push(job.payload);
        assert.equal(env.q.ack(job.receipt), true);
      }
      return ran;
    },
  };
  env.open();
  return env;
}

const MODES = {
  "without a restart": () => {},
  "across restarts": (env) => env.open(),
  "across compactions": (env) => {
    env.q.compact();
    env.open();
  },
};

for (const [mode, pause] of Object.entries(MODES)) {
  test(`a job in backoff holds its own key only, ${mode}`, () => {
    const env = setup();
    env.add("a1", "a2", "b1");
    env.q.fail(env.q.claim().receipt, "503");
    pause(env);
    assert.deepEqual(env.drain(), ["b1"]);
    env.time = 1000;
    assert.deepEqual(env.drain(), ["a1", "a2"]);
  });

  test(`a job whose lease ran out keeps its place, ${mode}`, () => {
    const env = setup();
    env.add("a1", "b1", "a2");
    env.q.claim();
    pause(env);
    env.time = 100;
    assert.deepEqual(env.drain(), ["a1", "b1", "a2"]);
  });

  test(`a dead job holds its key until it is redriven or discarded, ${mode}`, () => {
    const env = setup({ maxAttempts: 1 });
    const [a1, b1] = env.add("a1", "b1", "a2", "b2", "c1");
    env.q.fail(env.q.claim().receipt, "400");
    env.q.fail(env.q.claim().receipt, "400");
    pause(env);
    assert.deepEqual(env.drain(), ["c1"]);
    env.q.discard(b1);
    assert.deepEqual(env.drain(), ["b2"]);
    env.q.redrive(a1);
    pause(env);
    assert.deepEqual(env.drain(), ["a1", "a2"]);
  });

  test(`a receipt from before a redrive is worthless, ${mode}`, () => {
    const env = setup({ maxAttempts: 1 });
    const [id] = env.add("a1", "a2");
    const stale = [];
    for (let round = 0; round < 2; round++) {
      stale.push(env.q.claim().receipt);
      env.time += 100;
      assert.equal(env.q.redrive(id), true);
      pause(env);
    }
    const current = env.q.claim();
    assert.deepEqual([current.payload, current.attempt], ["a1", 1]);
    pause(env);
    for (const receipt of stale) {
      assert.equal(env.q.heartbeat(receipt), false);
      assert.equal(env.q.fail(receipt, "late"), false);
      assert.equal(env.q.ack(receipt), false);
    }
    assert.equal(env.q.claim(), null);
    assert.equal(env.q.ack(current.receipt), true);
  });

  test(`a heartbeat keeps the lease, ${mode}`, () => {
    const env = setup();
    env.add("a1", "a2");
    const { receipt } = env.q.claim();
    env.time = 90;
    env.q.heartbeat(receipt);
    pause(env);
    env.time = 189;
    assert.equal(env.q.claim(), null);
    assert.equal(env.q.ack(receipt), true);
  });

  test(`a long line stays in order when each job is retried, ${mode}`, () => {
    const env = setup();
    const names = Array.from({ length: 12 }, (_, index) => `a${index + 1}`);
    env.add(...names);
    for (const name of names) {
      env.q.fail(env.q.claim().receipt, "503");
      pause(env);
      env.time += 1000;
      const job = env.q.claim();
      assert.deepEqual([job.payload, job.attempt], [name, 2]);
      env.q.ack(job.receipt);
    }
  });
}

test("a delayed job holds back later jobs with its key, but not earlier ones", () => {
  const env = setup();
  env.add("a1");
  env.q.enqueue("a2", { key: "a", delayMs: 500 });
  env.add("a3");
  assert.deepEqual(env.drain(), ["a1"]);
  env.time = 500;
  assert.deepEqual(env.drain(), ["a2", "a3"]);
});

test("jobs without a key never wait for each other, and the oldest goes first", () => {
  const env = setup();
  for (const name of ["x", "y", "z"]) env.q.enqueue(name);
  env.q.fail(env.q.claim().receipt, "503");
  const y = env.q.claim();
  assert.equal(y.payload, "y");
  env.q.ack(y.receipt);
  env.time = 1000;
  assert.deepEqual([env.q.claim().payload, env.q.claim().payload], ["x", "z"]);
});

test("a journal from before the fix loads, and its jobs run in order", () => {
  const env = setup({}, [
    {
      type: "snapshot",
      issued: 11,
      waiting: [
        { id: "job-10", key: "a", payload: "a2", dueAt: 0, attempts: 0 },
        { id: "job-11", key: "b", payload: "b1", dueAt: 0, attempts: 0 },
        { id: "job-9", key: "a", payload: "a1", dueAt: 1000, attempts: 1, leaseEnd: 100, reason: "503" },
      ],
      running: [],
      dead: [],
    },
    { type: "enqueued", id: "job-12", key: "a", payload: "a3", dueAt: 0 },
    { type: "claimed", id: "job-11", leaseEnd: 100 },
    { type: "acked", id: "job-11" },
  ]);
  env.add("a4");
  env.time = 1000;
  assert.deepEqual(env.drain(), ["a1", "a2", "a3", "a4"]);
});
