// Calendar dates are "YYYY-MM-DD" strings, and belong to no zone.
export const DAY = 86_400_000;
export const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

export function addDays(date, days) {
  return new Date(Date.parse(date) + days * DAY).toISOString().slice(0, 10);
}

export function daysBetween(from, to) {
  return (Date.parse(to) - Date.parse(from)) / DAY;
}

export function weekdayOf(date) {
  return WEEKDAYS[new Date(date).getUTCDay()];
}

export function startOfWeek(date, weekStart) {
  const into = (WEEKDAYS.indexOf(weekdayOf(date)) - WEEKDAYS.indexOf(weekStart) + 7) % 7;
  return addDays(date, -into);
}
