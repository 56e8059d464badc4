// Several arms against the baseline: a line for each, which opens to its sentences.

/** @import { Arm, CostVerdict, Figure, ReportPage, Verdict } from "./types.js" */
import { html } from "./dom.js";
import { caveatList, judgedArms, plainRemarks, sharedCaveats } from "./remarks.js";
import { card, clampedName, noticeMarks, standingBadge, withWholeIntervals } from "./widgets.js";

const ARM_LINE_TITLES = { delta: "Δ points", cost: "Cost ratio", perPass: "Cost a pass" };

/**
 * Whether the line's figures say what the headline does. They don't for a trigger set, or where
 * the verdict is withheld.
 * @param {Arm} arm
 */
function isToldByFigures({ verdict, delta, withheld }) {
  return delta !== null && verdict !== null && verdict !== "invalid" && !withheld;
}

/**
 * @param {string} title
 * @param {Figure | null} figure
 * @param {Verdict | CostVerdict | null} verdict
 */
function armLineFigure(title, figure, verdict) {
  return html(
    "span",
    "arm-figure",
    html("small", "", `${title} `),
    html("span", "", figure?.text ?? "–"),
    " ",
    verdict && html("span", `reading ${verdict}`, verdict),
  );
}

/** @param {Arm} arm @param {string[]} shownAbove Caveats that need no repeating. */
function armLine(arm, shownAbove) {
  const summary = html(
    "summary",
    { class: "arm-line", "data-keep": `arm line ${arm.id}` },
    clampedName(arm.id),
    html("span", "", standingBadge(arm)),
    armLineFigure(ARM_LINE_TITLES.delta, arm.delta, arm.verdict),
    armLineFigure(ARM_LINE_TITLES.cost, arm.costRatio, arm.costVerdict),
    armLineFigure(ARM_LINE_TITLES.perPass, arm.costPerPass, null),
  );
  const headline = html("p", "finding", ...withWholeIntervals(arm.headline ?? ""));
  const isFolded = isToldByFigures(arm);
  const sentences = html(
    "div",
    "arm-sentences",
    arm.advice && html("p", "advice", ...withWholeIntervals(arm.advice)),
    isFolded && headline,
    plainRemarks(arm),
  );
  return html(
    "li",
    "",
    html("details", { "data-keep": `arm ${arm.id}` }, summary, sentences),
    !isFolded && headline,
    caveatList(arm.caveats.filter((caveat) => !shownAbove.includes(caveat))),
  );
}

/** @param {ReportPage} page */
function baselineNote({ arms, baseline }) {
  const perPass = arms.find((arm) => arm.isBaseline)?.costPerPass;
  const cost = perPass ? `, which costs ${perPass.text} a pass` : "";
  return `Against the baseline, ${baseline}${cost}.`;
}

/**
 * Null with one arm besides the baseline, whose finding stands with the decision.
 * @param {ReportPage} page
 */
export function armList(page) {
  const arms = judgedArms(page);
  if (arms.length < 2) return null;
  const shownAbove = page.conclusion ? sharedCaveats(arms) : [];
  const titles = ["Arm", "Decision", ...Object.values(ARM_LINE_TITLES)];
  const heading = html(
    "div",
    { class: "arm-line arm-titles", "aria-hidden": "true" },
    ...titles.map((title) => html("span", "", title)),
  );
  return card(
    ["Each arm", ...noticeMarks(page, ["provisional", "incomplete", "notional"])],
    `${baselineNote(page)} Open an arm for its reasons.`,
    heading,
    html("ul", "arm-list", ...arms.map((arm) => armLine(arm, shownAbove))),
  );
}
