import { makeRule, slots } from "./rule.js";
import { toInstant } from "./zones.js";

export function makeSeries(id, { title, zone, room = null, time, minutes, ...rule }) {
  if (!/^([01]\d|2[0-3]):[0-5]\d$/.test(time)) throw new RangeError(`bad time: ${time}`);
  if (!(minutes > 0)) throw new RangeError(`bad length: ${minutes}`);
  // `changes` maps a slot's date to any of { cancelled, pinned, title, declined }.
  return { id, title, zone, room, time, minutes, rule: makeRule(rule), changes: {} };
}

export function withChange(series, date, change) {
  return { ...series, changes: { ...series.changes, [date]: { ...series.changes[date], ...change } } };
}

export function meetings(series) {
  const { id, zone, room, time, minutes } = series;
  const found = [];
  for (const date of slots(series.rule)) {
    const { cancelled, pinned, title = series.title, declined = [] } = series.changes[date] ?? {};
    if (cancelled) continue;
    const start = pinned ?? toInstant({ date, time }, zone);
    found.push({ series: id, date, title, room, start, end: start + minutes * 60_000, declined: [...declined] });
  }
  return found.sort((a, b) => a.start - b.start);
}
