import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryJournal, Queue } from "../src/index.js";

function setup(options) {
  const clock = { time: 0 };
  const journal = new MemoryJournal();
  const open = () => new Queue({ journal, now: () => clock.time, ...options });
  return { clock, open, queue: open() };
}

test("one key's jobs run one at a time", () => {
  const { queue } = setup();
  queue.enqueue("a1", { key: "a" });
  queue.enqueue("a2", { key: "a" });
  queue.enqueue("b1", { key: "b" });
  const first = queue.claim();
  assert.equal(queue.claim().payload, "b1");
  assert.equal(queue.claim(), null);
  queue.ack(first.receipt);
  assert.equal(queue.claim().payload, "a2");
});

test("retries back off, and then the job is dead", () => {
  const { queue, clock } = setup();
  const id = queue.enqueue("x");
  for (const wait of [1000, 2000]) {
    queue.fail(queue.claim().receipt, "503");
    clock.time += wait - 1;
    assert.equal(queue.claim(), null);
    clock.time += 1;
  }
  queue.fail(queue.claim().receipt, "503");
  assert.deepEqual(queue.dead(), [{ id, key: null, reason: "503" }]);
  assert.equal(queue.redrive(id), true);
  assert.equal(queue.claim().attempt, 1);
});

test("a lease runs out unless it is extended", () => {
  const { queue, clock } = setup({ leaseMs: 100 });
  queue.enqueue("x");
  const { receipt } = queue.claim();
  clock.time = 90;
  assert.equal(queue.heartbeat(receipt), true);
  clock.time = 189;
  assert.equal(queue.claim(), null);
  clock.time = 190;
  assert.equal(queue.claim().attempt, 2);
  assert.equal(queue.ack(receipt), false);
});

test("jobs survive compaction and a restart", () => {
  const { queue, open } = setup();
  queue.enqueue("x");
  queue.enqueue("y");
  queue.ack(queue.claim().receipt);
  queue.compact();
  const next = open();
  assert.equal(next.enqueue("z"), "job-3");
  assert.equal(next.claim().payload, "y");
});
