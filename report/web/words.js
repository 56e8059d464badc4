// Counts in words. Every other figure is written out before it reaches the page.

const GROUPED_DIGITS = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function grouped(count) {
  return GROUPED_DIGITS.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Puts `task-2` before `task-10`. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** @param {Iterable<string>} names */
export function distinctNames(names) {
  return [...new Set(names)].sort(compareNames);
}
