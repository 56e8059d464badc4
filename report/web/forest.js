// The forest plot: each arm's Δ against the baseline.

/** @import { Axis } from "./axis.js" */
/** @import { Arm, Figure, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { axisStrip, deltaAxis, intervalStrip } from "./interval.js";
import { card, clampedName, noticeMarks, verdictBadge } from "./widgets.js";

/** @typedef {{ label: string, figure: Figure, weight: "major" | "minor" }} ForestRow */

/** A taller plot has its axis at the top as well, and its names at the side. */
const MOST_ARMS_ON_ONE_AXIS = 3;

const TWO_INTERVALS =
  "The verdict is read off “these tasks”. “Tasks like these” also allows for which tasks " +
  "happened to be in the suite.";

/** @param {Arm} arm @returns {ForestRow[]} */
function forestRows({ delta, deltaLikeThese, outcomeDelta, processDelta }) {
  if (!delta) return [];
  // Without process graders, the outcome is the whole of Δ.
  const isSplit = processDelta !== null || outcomeDelta?.text !== delta.text;
  /** @type {[string, Figure | null][]} */
  const further = [
    ["Tasks like these", deltaLikeThese],
    ["Outcome only", isSplit ? outcomeDelta : null],
    ["Process only", processDelta],
  ];
  /** @type {ForestRow[]} */
  const rows = [{ label: "These tasks", figure: delta, weight: "major" }];
  for (const [label, figure] of further) {
    if (figure) rows.push({ label, figure, weight: "minor" });
  }
  return rows;
}

/**
 * @param {Arm} arm
 * @param {Axis} axis
 * @param {number} margin
 * @param {boolean} namesLevel
 */
function forestGroup(arm, axis, margin, namesLevel) {
  const heading = html(
    "h3",
    "",
    clampedName(arm.id),
    arm.verdict && verdictBadge(arm.verdict),
    namesLevel && arm.level && html("small", "", `${arm.level} intervals`),
  );
  const rows = forestRows(arm).map(({ label, figure, weight }) =>
    html(
      "div",
      `forest-row ${weight}`,
      html("span", "label", label),
      intervalStrip(
        axis,
        figure,
        weight === "major" ? `major ${arm.verdict ?? ""}` : weight,
        margin,
      ),
      html("span", "figure", figure.text),
    ),
  );
  return html("div", "forest-group", heading, html("div", "forest-rows", ...rows));
}

/**
 * Null when no arm has a Δ.
 * @param {ReportPage} page
 */
export function forestPlot(page) {
  const { arms, baseline, margin } = page;
  const compared = arms.filter((arm) => arm.delta);
  if (compared.length === 0) return null;
  const figures = compared.flatMap(forestRows).map((row) => row.figure);
  const axis = deltaAxis(figures, margin);
  const levels = new Set(compared.map((arm) => arm.level));
  const sharedLevel = levels.size === 1 ? compared[0]?.level : null;
  const marginPoints = Math.round(margin * 1e4) / 100;
  const intervals = sharedLevel ? `${sharedLevel} intervals` : "intervals";
  const hasWider = compared.some((arm) => arm.deltaLikeThese);
  const isTall = compared.length > MOST_ARMS_ON_ONE_AXIS;
  return card(
    ["Change in pass rate", ...noticeMarks(page, ["provisional", "incomplete"])],
    `Δ against ${baseline}, with ${intervals}. The band is the margin of ±${marginPoints} points.`,
    html(
      "div",
      isTall ? "forest tall" : "forest",
      isTall && html("div", "forest-axis", axisStrip(axis)),
      ...compared.map((arm) => forestGroup(arm, axis, margin, !sharedLevel)),
      html("div", "forest-axis", axisStrip(axis)),
      html("div", "forest-axis", html("p", "axis-title", "Δ in points; right of 0 is better")),
    ),
    hasWider && html("p", "caption", TWO_INTERVALS),
  );
}
