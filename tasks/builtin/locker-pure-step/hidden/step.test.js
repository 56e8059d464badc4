import assert from "node:assert/strict";
import { test } from "node:test";
import * as subject from "../src/index.js";
// The source as it was before the refactoring, which defines the behaviour to keep.
import * as original from "./original/index.js";

const METHODS = ["unlock", "show", "notify", "alarm", "startTimer", "stopTimer"];
const deposit = (code = "4821") => ({ type: "deposit", parcel: "P-1", code, contact: "flat-12" });
const share = (code, contact) => ({ type: "share", code, contact });
const enter = (code) => ({ type: "enter", code });
const timeout = (timer) => ({ type: "timeout", timer });
const [closed, reclaim, service, resume] = ["closed", "reclaim", "service", "resume"].map((type) => ({ type }));
const wrong = (times) => Array(times).fill(enter("0000"));
const LOADED = [deposit(), closed];
const ALL = [
  ...[deposit(), share("77", "flat-3"), enter("4821"), enter("0000"), closed, reclaim, service, resume],
  ...["door", "hold", "block"].map(timeout),
];

const stored = (snapshot) => JSON.parse(JSON.stringify(snapshot));

function onLocker({ createLocker }, events, options, react = () => {}) {
  let effects;
  const method = (call) => (...args) => {
    effects.push({ call, args });
    react(call, locker);
  };
  const locker = createLocker(Object.fromEntries(METHODS.map((call) => [call, method(call)])), options);
  return events.map((event) => {
    effects = [];
    try {
      locker.send(event);
    } catch (error) {
      return { state: locker.state, effects, error: error instanceof TypeError ? "TypeError" : error.message };
    }
    return { state: locker.state, effects };
  });
}

function onWorkers(events, options) {
  let row = stored(subject.initialSnapshot(options));
  return events.map((event) => {
    const { snapshot, effects } = subject.step(row, event);
    row = stored(snapshot);
    return { state: row.state, effects };
  });
}

function unchanged(events, options) {
  const expected = onLocker(original, events, options);
  assert.deepEqual(onWorkers(events, options), expected);
  assert.deepEqual(onLocker(subject, events, options), expected);
}

test("a first step gives the state and the driver calls", () => {
  const first = subject.initialSnapshot();
  const { snapshot, effects } = subject.step(first, deposit());
  assert.deepEqual([first.state, snapshot.state], ["empty", "loading"]);
  assert.deepEqual(effects, [
    { call: "unlock", args: [] },
    { call: "startTimer", args: ["door", 60] },
    { call: "show", args: ["close the door"] },
  ]);
});

test("any two events from any state behave as before", () => {
  const blocked = [...LOADED, ...wrong(3)];
  const starts = [[], [deposit()], LOADED, blocked, [...LOADED, timeout("hold")], [...LOADED, enter("4821")], [...blocked, service]];
  for (const start of starts) {
    for (const first of ALL) for (const second of ALL) unchanged([...start, first, second]);
  }
});

test("options travel in the snapshot, and undefined ones have their defaults", () => {
  const events = [deposit(), timeout("door"), closed, ...wrong(3)];
  unchanged(events, { maxAttempts: 2, holdSeconds: 9, doorSeconds: 8, blockSeconds: 7 });
  unchanged(events, { maxAttempts: undefined, doorSeconds: undefined });
});

test("unlimited attempts survive storage", () => {
  unchanged([...LOADED, ...wrong(6), enter("4821")], { maxAttempts: Infinity });
});

test("an unlimited hold survives storage", () => {
  unchanged([...LOADED, timeout("hold"), enter("4821")], { holdSeconds: Infinity });
});

test("blocks double for one parcel and start afresh for the next", () => {
  const round = [...wrong(3), timeout("block")];
  unchanged([...LOADED, ...round, ...round, ...wrong(2), enter("4821"), closed, deposit("5"), closed, enter("4821"), ...round]);
});

test("contacts are notified once each, in the order of their codes", () => {
  const shares = [share("9000", "desk"), share("12", "flat-3"), share("7", "desk"), share("12", "flat-9")];
  unchanged([...LOADED, ...shares, timeout("hold"), reclaim]);
});

test("any string can be a code, and only the chosen ones open the door", () => {
  unchanged([...LOADED, enter("constructor"), enter("__proto__"), share("toString", ""), enter("toString")]);
  unchanged([deposit("__proto__"), closed, enter("__proto__")]);
});

test("timeouts missed in service are caught up on once, in order", () => {
  for (const timers of [["hold", "block"], ["block", "hold"], ["block", "block"]]) {
    unchanged([...LOADED, ...wrong(3), service, ...timers.map(timeout), resume, service, resume]);
  }
});

test("step changes nothing that it is given, and can be repeated", () => {
  const events = [...LOADED, share("77", "flat-3"), ...wrong(3), service, timeout("hold"), resume, reclaim, closed];
  let snapshot = subject.initialSnapshot();
  for (const event of events) {
    const [before, given] = [stored(snapshot), { ...event }];
    const first = subject.step(snapshot, given);
    const result = stored(first);
    assert.deepEqual(stored(subject.step(snapshot, given)), result);
    assert.deepEqual([stored(snapshot), given, stored(first)], [before, event, result]);
    snapshot = first.snapshot;
  }
});

test("malformed events are refused on both kinds of bank", () => {
  const malformed = [{ type: "kick" }, { type: "enter", code: 4821 }, { type: "deposit", parcel: "P-2" }];
  for (const event of malformed) assert.throws(() => subject.step(subject.initialSnapshot(), event), TypeError);
  const events = [...LOADED, ...malformed, enter("4821")];
  assert.deepEqual(onLocker(subject, events), onLocker(original, events));
});

test("an event sent by the driver waits for the current one's calls", () => {
  const react = (call, locker) => call === "unlock" && locker.send(closed);
  const events = [deposit(), enter("4821")];
  assert.deepEqual(onLocker(subject, events, {}, react), onLocker(original, events, {}, react));
});

test("a driver's error is thrown after everything else is done", () => {
  function react(call, locker) {
    if (call === "unlock") locker.send(closed);
    if (call === "unlock" || call === "notify") throw new Error(`${call} failed`);
  }
  const events = [deposit(), enter("0000"), enter("4821")];
  assert.deepEqual(onLocker(subject, events, {}, react), onLocker(original, events, {}, react));
});
