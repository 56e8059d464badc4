// The forest plot: each skill's Δ against the baseline.

/** @import { Axis } from "./axis.js" */
/** @import { Arm, Figure, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { axisStrip, deltaAxis, intervalStrip } from "./interval.js";
import { card, noticeMarks, verdictBadge } from "./widgets.js";

/** @typedef {{ label: string, figure: Figure, weight: "major" | "minor" }} ForestRow */

/** A taller plot has its axis at the top as well. */
const MOST_SKILLS_ON_ONE_AXIS = 3;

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
    html("span", "", arm.id),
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
  return [heading, ...rows];
}

/**
 * Null when no skill has a Δ.
 * @param {ReportPage} page
 */
export function forestPlot(page) {
  const { arms, margin } = page;
  const compared = arms.filter((arm) => arm.delta);
  if (compared.length === 0) return null;
  const figures = compared.flatMap(forestRows).map((row) => row.figure);
  const axis = deltaAxis(figures, margin);
  const levels = new Set(compared.map((arm) => arm.level));
  const sharedLevel = levels.size === 1 ? compared[0]?.level : null;
  const marginPoints = Math.round(margin * 1e4) / 100;
  const intervals = sharedLevel ? `${sharedLevel} intervals` : "intervals";
  const hasWider = compared.some((arm) => arm.deltaLikeThese);
  return card(
    ["Change in pass rate", ...noticeMarks(page, ["provisional", "incomplete"])],
    `Δ against the baseline, with ${intervals}. The band is the margin of ±${marginPoints} points.`,
    html(
      "div",
      "forest",
      compared.length > MOST_SKILLS_ON_ONE_AXIS && html("div", "forest-axis", axisStrip(axis)),
      ...compared.flatMap((arm) => forestGroup(arm, axis, margin, !sharedLevel)),
      html("div", "forest-axis", axisStrip(axis)),
      html("div", "forest-axis", html("p", "axis-title", "Δ in points; right of 0 is better")),
    ),
    hasWider && html("p", "caption", TWO_INTERVALS),
  );
}
