export function parseMinutes(text) {
  const time = text.trim();
  if (/^\d+$/.test(time)) return Number(time);
  throw new RangeError(`not a time: "${time}"`);
}

export function formatMinutes(minutes) {
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}`;
}
