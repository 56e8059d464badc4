import { WEEKDAYS, addDays, daysBetween, startOfWeek, weekdayOf } from "./dates.js";

export function makeRule({ from, weekdays, everyWeeks = 1, weekStart = "mon", count, until }) {
  if (weekdays.length === 0 || ![...weekdays, weekStart].every((day) => WEEKDAYS.includes(day))) {
    throw new RangeError("bad weekdays");
  }
  if (!Number.isInteger(everyWeeks) || everyWeeks < 1) throw new RangeError("bad everyWeeks");
  if ((count === undefined) === (until === undefined)) throw new RangeError("give either count or until");
  return { from, weekdays: [...weekdays], everyWeeks, weekStart, count, until };
}

/** The dates that a rule produces, in order. */
export function slots({ from, weekdays, everyWeeks, weekStart, count = Infinity, until = "9999-12-30" }) {
  const anchor = startOfWeek(from, weekStart);
  const dates = [];
  for (let date = from; dates.length < count && date <= until; date = addDays(date, 1)) {
    const week = Math.floor(daysBetween(anchor, date) / 7);
    if (week % everyWeeks === 0 && weekdays.includes(weekdayOf(date))) dates.push(date);
  }
  return dates;
}
