import assert from "node:assert/strict";
import { test } from "node:test";
import { Calendar, NotFound, RoomConflict } from "../src/index.js";

// Mondays 6, 13, 20 and 27 January, at 08:00 UTC.
const PLANNING = {
  title: "Planning", zone: "Europe/Berlin", room: "Atrium",
  from: "2025-01-06", time: "09:00", minutes: 30, weekdays: ["mon"], count: 4,
};

function setup(fields) {
  const calendar = new Calendar();
  const id = calendar.create({ ...PLANNING, ...fields });
  const get = (series, name) => calendar.occurrences(series).map((meeting) => meeting[name]);
  const everything = () => calendar.list().map((series) => [series, calendar.occurrences(series)]);
  return { calendar, id, get, everything };
}

test("the series is split, and the earlier meetings stay as they were", () => {
  const { calendar, id } = setup();
  calendar.decline(id, "2025-01-06", "u1");
  calendar.move(id, "2025-01-13", "2025-01-29T12:00:00Z");
  const earlier = calendar.occurrences(id).filter((meeting) => meeting.date < "2025-01-20");
  const next = calendar.moveFollowing(id, "2025-01-20", "2025-01-21T13:00:00Z");
  assert.deepEqual(calendar.occurrences(id), earlier);
  assert.deepEqual(
    calendar.occurrences(next),
    ["2025-01-21", "2025-01-28"].map((date) => ({
      series: next, date, title: "Planning", room: "Atrium",
      start: `${date}T13:00:00Z`, end: `${date}T13:30:00Z`, declined: [],
    })),
  );
});

test("cancelled slots count, on both sides of the split", () => {
  const { calendar, id, get } = setup({ count: 6 });
  calendar.cancel(id, "2025-01-06");
  calendar.cancel(id, "2025-01-27");
  const next = calendar.moveFollowing(id, "2025-01-20", "2025-01-22T08:00:00Z");
  assert.deepEqual(get(id, "date"), ["2025-01-13"]);
  assert.deepEqual(get(next, "date"), ["2025-01-22", "2025-02-05", "2025-02-12"]);
});

test("a series with an end date neither gains nor loses a slot", () => {
  for (const [start, dates] of [
    ["2025-01-23T08:00:00Z", ["2025-01-23", "2025-01-30"]],
    ["2025-01-10T08:00:00Z", ["2025-01-10", "2025-01-17"]],
  ]) {
    const { calendar, id, get } = setup({ count: undefined, until: "2025-01-27" });
    assert.deepEqual(get(calendar.moveFollowing(id, "2025-01-20", start), "date"), dates);
    assert.deepEqual(get(id, "date"), ["2025-01-06", "2025-01-13"]);
  }
});

test("a fortnightly pattern keeps its shape across the edge of the week", () => {
  // 6, 10, 20 and 24 January, and 3 February.
  for (const [date, to, dates] of [
    ["2025-01-06", "2025-01-09", ["01-09", "01-13", "01-23", "01-27", "02-06"]],
    ["2025-01-10", "2025-01-09", ["01-09", "01-19", "01-23", "02-02"]],
    ["2025-01-10", "2025-01-21", ["01-21", "01-31", "02-04", "02-14"]],
  ]) {
    const { calendar, id, get } = setup({ weekdays: ["mon", "fri"], everyWeeks: 2, count: 5 });
    const next = calendar.moveFollowing(id, date, `${to}T08:00:00Z`);
    assert.deepEqual(get(next, "date"), dates.map((each) => `2025-${each}`));
  }
});

test("the date is read in the series' zone, whose clock changes are followed", () => {
  const { calendar, id, get } = setup({ zone: "America/Los_Angeles", from: "2025-02-24", count: 3 });
  const next = calendar.moveFollowing(id, "2025-03-03", "2025-03-04T01:00:00Z");
  assert.deepEqual(get(next, "date"), ["2025-03-03", "2025-03-10"]);
  assert.deepEqual(get(next, "start"), ["2025-03-04T01:00:00Z", "2025-03-11T00:00:00Z"]);
});

test("a handover across the date line asks again only where the start changes", () => {
  const { calendar, id, get } = setup({ zone: "America/Los_Angeles", from: "2025-03-24", time: "14:00", count: 3 });
  for (const date of get(id, "date")) calendar.decline(id, date, "u1");
  const next = calendar.moveFollowing(id, "2025-03-24", "2025-03-24T21:00:00Z", { zone: "Pacific/Auckland" });
  assert.deepEqual(get(next, "date"), ["2025-03-25", "2025-04-01", "2025-04-08"]);
  assert.deepEqual(get(next, "start"), ["2025-03-24T21:00:00Z", "2025-03-31T21:00:00Z", "2025-04-07T22:00:00Z"]);
  assert.deepEqual(get(next, "declined"), [["u1"], ["u1"], []]);
});

test("one-off changes travel with their slots, even by a whole week", () => {
  const { calendar, id, get } = setup({ count: 5 });
  calendar.rename(id, "2025-01-20", "Review");
  calendar.decline(id, "2025-01-20", "u1");
  calendar.cancel(id, "2025-01-27");
  calendar.move(id, "2025-02-03", "2025-02-05T15:00:00Z");
  calendar.decline(id, "2025-02-03", "u2");
  const next = calendar.moveFollowing(id, "2025-01-13", "2025-01-20T08:00:00Z");
  assert.deepEqual(get(next, "date"), ["2025-01-20", "2025-01-27", "2025-02-10"]);
  assert.deepEqual(get(next, "title"), ["Planning", "Review", "Planning"]);
  assert.equal(get(next, "start")[2], "2025-02-05T15:00:00Z");
  assert.deepEqual(get(next, "declined"), [[], [], ["u2"]]);
});

test("a pinned meeting is dragged from its slot's date, and keeps its name", () => {
  const { calendar, id, get } = setup();
  calendar.move(id, "2025-01-20", "2025-01-23T15:00:00Z");
  calendar.rename(id, "2025-01-20", "Review");
  const next = calendar.moveFollowing(id, "2025-01-20", "2025-01-21T10:00:00Z");
  assert.deepEqual(get(next, "start"), ["2025-01-21T10:00:00Z", "2025-01-28T10:00:00Z"]);
  assert.deepEqual(get(next, "title"), ["Review", "Planning"]);
});

test("a drag into the second of two repeated hours lands there", () => {
  const { calendar, id, get } = setup({ from: "2025-10-20", count: 2 });
  const next = calendar.moveFollowing(id, "2025-10-20", "2025-10-26T01:30:00Z");
  assert.deepEqual(get(next, "start"), ["2025-10-26T01:30:00Z", "2025-11-02T01:30:00Z"]);
});

test("an old series with no meetings left is deleted", () => {
  for (const date of ["2025-01-06", "2025-01-13"]) {
    const { calendar, id } = setup({ from: "2025-01-02" });
    if (date !== "2025-01-06") calendar.cancel(id, "2025-01-06");
    const next = calendar.moveFollowing(id, date, `${date}T10:00:00Z`);
    assert.deepEqual(calendar.list(), [next]);
    assert.throws(() => calendar.occurrences(id), NotFound);
  }
});

test("only the final bookings can conflict", () => {
  const { calendar, id, get } = setup();
  calendar.cancel(id, "2025-01-27");
  calendar.create({ ...PLANNING, from: "2025-01-27", count: 1 });
  const next = calendar.moveFollowing(id, "2025-01-13", "2025-01-13T08:15:00Z");
  assert.deepEqual(get(next, "start"), ["2025-01-13T08:15:00Z", "2025-01-20T08:15:00Z"]);
});

test("a conflict with another series or an earlier meeting changes nothing", () => {
  const { calendar, id, everything } = setup();
  calendar.create({ ...PLANNING, from: "2025-01-28", weekdays: ["tue"], count: 1 });
  calendar.decline(id, "2025-01-20", "u1");
  const before = everything();
  for (const start of ["2025-01-14T08:00:00Z", "2025-01-06T08:10:00Z"]) {
    assert.throws(() => calendar.moveFollowing(id, "2025-01-13", start), RoomConflict);
    assert.deepEqual(everything(), before);
  }
});

test("bad arguments change nothing", () => {
  const { calendar, id, everything } = setup();
  calendar.cancel(id, "2025-01-20");
  const before = everything();
  const start = "2025-01-21T08:00:00Z";
  assert.throws(() => calendar.moveFollowing("nope", "2025-01-13", start), NotFound);
  assert.throws(() => calendar.moveFollowing(id, "2025-01-14", start), NotFound);
  assert.throws(() => calendar.moveFollowing(id, "2025-01-20", start), NotFound);
  assert.throws(() => calendar.moveFollowing(id, "2025-01-13", "soon"), RangeError);
  assert.throws(() => calendar.moveFollowing(id, "2025-01-13", start, { zone: "Nowhere/Land" }), RangeError);
  assert.deepEqual(everything(), before);
});

test("both halves can be split again", () => {
  const { calendar, id, get } = setup();
  const second = calendar.moveFollowing(id, "2025-01-20", "2025-01-21T08:00:00Z");
  const third = calendar.moveFollowing(id, "2025-01-13", "2025-01-15T08:00:00Z", {});
  assert.deepEqual(get(third, "date"), ["2025-01-15"]);
  const fourth = calendar.moveFollowing(second, "2025-01-28", "2025-01-27T11:00:00Z");
  assert.deepEqual(get(second, "start"), ["2025-01-21T08:00:00Z"]);
  assert.deepEqual(get(fourth, "start"), ["2025-01-27T11:00:00Z"]);
});
