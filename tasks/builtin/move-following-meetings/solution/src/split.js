import { addDays, daysBetween, startOfWeek, weekdayOf } from "./dates.js";
import { slots } from "./rule.js";
import { meetings } from "./series.js";
import { toInstant, toWall } from "./zones.js";

/** The series up to the slot `date`, and a new one for the rest, moved to `start`. */
export function split(series, date, start, { id, zone }) {
  const { rule } = series;
  const wall = toWall(start, zone);
  const days = daysBetween(date, wall.date);
  const shift = (day) => addDays(day, days);
  const taken = slots(rule).filter((slot) => slot >= date);
  const starts = new Map(meetings(series).map((meeting) => [meeting.date, meeting.start]));

  const changes = {};
  for (const slot of taken) {
    const change = { ...series.changes[slot] };
    const regular = toInstant({ date: shift(slot), time: wall.time }, zone);
    // Only a pin can express the second of two repeated hours.
    if (slot === date) change.pinned = regular === start ? undefined : start;
    if ((change.pinned ?? regular) !== starts.get(slot)) change.declined = [];
    changes[shift(slot)] = change;
  }

  const head = {
    ...series,
    rule: { ...rule, count: undefined, until: addDays(date, -1) },
    changes: Object.fromEntries(Object.entries(series.changes).filter(([slot]) => slot < date)),
  };
  // The edge of the week moves too, or a fortnightly pattern would be cut in two.
  const shiftWeekday = (weekday) => weekdayOf(shift(startOfWeek(date, weekday)));
  const moved = {
    from: wall.date,
    weekdays: rule.weekdays.map(shiftWeekday),
    everyWeeks: rule.everyWeeks,
    weekStart: shiftWeekday(rule.weekStart),
    count: taken.length,
  };
  return { head, tail: { ...series, id, zone, time: wall.time, rule: moved, changes } };
}
