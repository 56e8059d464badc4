import assert from "node:assert/strict";
import { test } from "node:test";
import { Calendar, NotFound, RoomConflict } from "../src/index.js";

const PLANNING = {
  title: "Planning", zone: "Europe/Berlin", room: "Atrium",
  from: "2025-03-24", time: "09:00", minutes: 30, weekdays: ["mon"], count: 2,
};
const field = (calendar, id, name) => calendar.occurrences(id).map((meeting) => meeting[name]);

test("the wall-clock time survives a clock change", () => {
  const calendar = new Calendar();
  const id = calendar.create(PLANNING);
  assert.deepEqual(field(calendar, id, "start"), ["2025-03-24T08:00:00Z", "2025-03-31T07:00:00Z"]);
});

test("skipped and repeated times", () => {
  const calendar = new Calendar();
  const night = (from) => calendar.create({ ...PLANNING, from, weekdays: ["sun"], time: "02:30", count: 1 });
  assert.deepEqual(field(calendar, night("2025-03-30"), "start"), ["2025-03-30T01:30:00Z"]);
  assert.deepEqual(field(calendar, night("2025-10-26"), "start"), ["2025-10-26T00:30:00Z"]);
});

test("a fortnightly series skips weeks", () => {
  const calendar = new Calendar();
  const id = calendar.create({ ...PLANNING, weekdays: ["mon", "fri"], everyWeeks: 2, count: 3 });
  assert.deepEqual(field(calendar, id, "date"), ["2025-03-24", "2025-03-28", "2025-04-07"]);
});

test("one-off changes touch one meeting", () => {
  const calendar = new Calendar();
  const id = calendar.create({ ...PLANNING, count: 3 });
  calendar.cancel(id, "2025-03-24");
  calendar.rename(id, "2025-03-31", "Kickoff");
  calendar.decline(id, "2025-04-07", "u1");
  assert.deepEqual(field(calendar, id, "title"), ["Kickoff", "Planning"]);
  assert.deepEqual(field(calendar, id, "declined"), [[], ["u1"]]);
  assert.throws(() => calendar.rename(id, "2025-03-24", "Gone"), NotFound);
});

test("a room is not booked twice", () => {
  const calendar = new Calendar();
  const id = calendar.create(PLANNING);
  calendar.create({ ...PLANNING, time: "09:30" });
  assert.throws(() => calendar.move(id, "2025-03-24", "2025-03-24T08:15:00Z"), RoomConflict);
  assert.equal(field(calendar, id, "start")[0], "2025-03-24T08:00:00Z");
});
