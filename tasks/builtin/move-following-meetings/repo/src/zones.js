import { DAY } from "./dates.js";

const formats = new Map();

export function parseInstant(text) {
  const instant = /(Z|[+-]\d\d:\d\d)$/.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(instant)) throw new RangeError(`not an instant: ${text}`);
  return instant;
}

export function formatInstant(instant) {
  return new Date(instant).toISOString().replace(".000", "");
}

/** What the calendar and the clock on the wall show at an instant. */
export function toWall(instant, zone) {
  if (!formats.has(zone)) {
    const two = "2-digit";
    const fields = { year: "numeric", month: two, day: two, hour: two, minute: two, hourCycle: "h23" };
    formats.set(zone, new Intl.DateTimeFormat("en-US", { timeZone: zone, ...fields }));
  }
  const parts = Object.fromEntries(formats.get(zone).formatToParts(instant).map((part) => [part.type, part.value]));
  return { date: `${parts.year}-${parts.month}-${parts.day}`, time: `${parts.hour}:${parts.minute}` };
}

const asUtc = ({ date, time }) => Date.parse(`${date}T${time}:00Z`);

export function toInstant(wall, zone) {
  const target = asUtc(wall);
  const candidates = [target - DAY, target + DAY].map((near) => target - (asUtc(toWall(near, zone)) - near));
  return candidates.find((instant) => asUtc(toWall(instant, zone)) === target) ?? candidates[0];
}
