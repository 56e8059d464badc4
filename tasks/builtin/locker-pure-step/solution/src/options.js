export function withDefaults({ maxAttempts = 3, holdSeconds = 259_200, doorSeconds = 60, blockSeconds = 300 } = {}) {
  return { maxAttempts, holdSeconds, doorSeconds, blockSeconds };
}

// JSON has no Infinity, so a snapshot has null in its place.
const swap = (options, from, to) =>
  Object.fromEntries(Object.entries(options).map(([name, value]) => [name, value === from ? to : value]));

export const saveOptions = (options) => swap(options, Infinity, null);
export const loadOptions = (saved) => swap(saved, null, Infinity);
