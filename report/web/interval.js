// Draws differences on an axis in points. Positions are percentages, so that a strip fits any
// width, on paper too, while its marks and text keep their size.

/** @import { Axis } from "./axis.js" */
/** @import { Figure } from "./types.js" */
import { roundAxis } from "./axis.js";
import { svg } from "./dom.js";

/** The axis reaches at least this far on either side, so that zero is never its edge. */
const LEAST_REACH = 0.02;

const SIGNED_POINTS = new Intl.NumberFormat("en-US", { signDisplay: "exceptZero" });

/**
 * An axis that holds zero, the margin and all of `figures`.
 * @param {Figure[]} figures
 * @param {number} margin
 */
export function deltaAxis(figures, margin) {
  const reach = Math.max(margin, LEAST_REACH);
  const low = figures.reduce((least, { value, lo }) => Math.min(least, lo ?? value), -reach);
  const high = figures.reduce((most, { value, hi }) => Math.max(most, hi ?? value), reach);
  return roundAxis(low, high, 5);
}

/** @param {Axis} axis @param {number} value */
function along(axis, value) {
  return `${(axis.share(value) * 100).toFixed(3)}%`;
}

/** @param {Axis} axis @param {number} margin */
function stripBackdrop(axis, margin) {
  const width = `${(axis.share(margin) - axis.share(-margin)) * 100}%`;
  const band = svg("rect", { class: "band", x: along(axis, -margin), width, height: "100%" });
  const rules = axis.ticks.map((tick) => {
    const x = along(axis, tick);
    return svg("line", { class: tick === 0 ? "zero" : "rule", x1: x, x2: x, y2: "100%" });
  });
  return [band, ...rules];
}

/**
 * One figure with its interval. Its text is expected beside it, so it is hidden from speech.
 * @param {Axis} axis
 * @param {Figure} figure
 * @param {string} className
 * @param {number} margin
 */
export function intervalStrip(axis, { value, lo, hi }, className, margin = 0) {
  const ends = lo !== null && hi !== null && { x1: along(axis, lo), x2: along(axis, hi) };
  return svg(
    "svg",
    { class: `strip ${className}`, "aria-hidden": "true" },
    ...stripBackdrop(axis, margin),
    ends && svg("line", { class: "range", ...ends, y1: "50%", y2: "50%" }),
    svg("circle", { class: "estimate", cx: along(axis, value), cy: "50%", r: 5 }),
  );
}

/** @param {Axis} axis */
export function axisStrip(axis) {
  const labels = axis.ticks.map((tick) => {
    const points = SIGNED_POINTS.format(tick * 100).replace("-", "−");
    return svg("text", { x: along(axis, tick), y: 15, "text-anchor": "middle" }, points);
  });
  return svg("svg", { class: "strip ticks", "aria-hidden": "true" }, ...labels);
}
