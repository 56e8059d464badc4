import assert from "node:assert/strict";
import { test } from "node:test";
import { createLocker } from "../src/index.js";

function loaded() {
  const calls = [];
  const methods = ["unlock", "show", "notify", "alarm", "startTimer", "stopTimer"];
  const driver = Object.fromEntries(methods.map((name) => [name, (...args) => calls.push([name, ...args].join(" "))]));
  const locker = createLocker(driver);
  locker.send({ type: "deposit", parcel: "P-1", code: "4821", contact: "flat-12" });
  locker.send({ type: "closed" });
  return { locker, calls };
}

test("a deposit notifies the contact", () => {
  assert.deepEqual(loaded().calls, [
    "unlock",
    "startTimer door 60",
    "show close the door",
    "stopTimer door",
    "startTimer hold 259200",
    "notify flat-12 ready P-1",
    "show enter your code",
  ]);
});

test("the right code empties the locker", () => {
  const { locker } = loaded();
  locker.send({ type: "enter", code: "4821" });
  locker.send({ type: "closed" });
  assert.equal(locker.state, "empty");
});

test("three wrong codes block the keypad for a while", () => {
  const { locker } = loaded();
  for (const code of ["1", "2", "3", "4821"]) locker.send({ type: "enter", code });
  assert.equal(locker.state, "blocked");
  locker.send({ type: "timeout", timer: "block" });
  assert.equal(locker.state, "waiting");
});

test("a malformed event is refused", () => {
  assert.throws(() => loaded().locker.send({ type: "enter", code: 4821 }), TypeError);
});
