const isSection = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

export function merge(base, extra = {}) {
  const result = { ...base };
  for (const [key, value] of Object.entries(extra)) {
    result[key] = isSection(value) ? Object.assign(result[key] ?? {}, value) : value;
  }
  return result;
}
