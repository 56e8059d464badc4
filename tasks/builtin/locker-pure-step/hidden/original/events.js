const FIELDS = new Map([
  ["deposit", ["parcel", "code", "contact"]],
  ["share", ["code", "contact"]],
  ["enter", ["code"]],
  ["closed", []],
  ["timeout", ["timer"]],
  ["reclaim", []],
  ["service", []],
  ["resume", []],
]);

export function checkEvent(event) {
  const fields = FIELDS.get(event?.type);
  if (!fields) throw new TypeError(`unknown event: ${event?.type}`);
  for (const field of fields) {
    if (typeof event[field] !== "string") throw new TypeError(`${event.type} needs ${field}`);
  }
}
