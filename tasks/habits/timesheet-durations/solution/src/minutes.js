export function parseMinutes(text) {
  const time = text.trim();
  if (/^\d+$/.test(time)) return Number(time);
  const parts = /^(?:(\d+)h ?)?(?:(\d+)m)?$/i.exec(time);
  if (time && parts) return Number(parts[1] ?? 0) * 60 + Number(parts[2] ?? 0);
  throw new RangeError(`not a time: "${time}"`);
}

export function formatMinutes(minutes) {
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}`;
}
