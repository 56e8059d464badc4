// Linear axes that begin and end on round numbers.

/**
 * @typedef {object} Axis
 * @property {number[]} ticks
 * @property {(value: number) => number} share How far along a value lies, from 0 to 1.
 */

/** Keeps a value that is a tick but for rounding from adding a step to the axis. */
const TICK_TOLERANCE = 1e-9;

/**
 * @param {number} low
 * @param {number} high Above `low`.
 * @param {number} steps About how many steps to span them in.
 * @returns {Axis}
 */
export function roundAxis(low, high, steps) {
  const rough = (high - low) / steps;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * ([1, 2, 2.5, 5].find((each) => each * magnitude >= rough) ?? 10);
  const first = Math.floor(low / step + TICK_TOLERANCE);
  const last = Math.ceil(high / step - TICK_TOLERANCE);
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step),
    share: (value) => (value / step - first) / (last - first),
  };
}
