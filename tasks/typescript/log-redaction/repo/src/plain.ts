function entriesOf(value: object): [string, unknown][] {
  if (value instanceof Map) return Array.from(value, ([key, item]) => [String(key), item]);
  if (value instanceof Error) {
    const cause = value.cause === undefined ? {} : { cause: value.cause };
    return Object.entries({ name: value.name, message: value.message, ...cause, ...(value as object) });
  }
  return Object.entries(value);
}

/** A copy that JSON.stringify can write. */
export function plain(value: unknown, ancestors: object[] = []): unknown {
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return value;
  if (ancestors.includes(value)) return "[circular]";

  const inner = (item: unknown) => plain(item, [...ancestors, value]);
  if ("toJSON" in value && typeof value.toJSON === "function") return inner(value.toJSON());
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, inner);
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, inner(item)]));
}

export function show(value: unknown): string {
  const form = plain(value);
  return typeof form === "object" ? JSON.stringify(form) : String(form);
}
