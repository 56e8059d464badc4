export function monthOf(timestamp) {
  const date = new Date(timestamp);
  if (Number.isNaN(date.getTime())) throw new RangeError(`bad timestamp: ${timestamp}`);
  return date.toISOString().slice(0, 7);
}

export function nextMonth(month) {
  const [year, number] = month.split("-").map(Number);
  return monthOf(Date.UTC(year, number, 1));
}
