// One board: skills that were measured under the same conditions, on one axis.

/** @import { Axis } from "./axis.js" */
/** @import { Child } from "./dom.js" */
/** @import { Board, Entry, Measurement } from "./types.js" */
import { html } from "./dom.js";
import { axisStrip, deltaAxis, intervalStrip } from "./interval.js";
import { card, factList, scriptedMark, verdictBadge } from "./widgets.js";
import { counted } from "./words.js";

const MOST_TIES_NAMED = 3;

/**
 * @param {string} className
 * @param {string} label Stands in for the column's heading on a phone, and in speech.
 * @param {Child} figure
 * @param {Child} detail
 */
function standingFigure(className, label, figure, detail) {
  return html(
    "div",
    className,
    html("small", "column-name", label),
    html("span", "figure", figure),
    html("small", "", detail),
  );
}

/**
 * @param {Measurement} measurement
 * @param {Axis} axis
 * @param {{ rank?: Child[], name?: Child, note?: Child, weight: "major" | "minor" }} look
 */
function standing(measurement, axis, { rank = [], name, note, weight }) {
  const { date, version, verdict, level, delta, cost, costRatio, trials, href } = measurement;
  const details = [date, version, counted(trials, "trial")].filter(Boolean);
  const evidence = html("a", { href }, "evidence");
  return html(
    "div",
    `standing ${weight}`,
    html("div", "rank", ...rank),
    html(
      "div",
      "who",
      html("p", "", name, verdictBadge(verdict)),
      html("small", "", ...details.map((detail) => `${detail} · `), evidence),
      note,
    ),
    intervalStrip(axis, delta, `${weight} ${verdict}`),
    standingFigure("delta", "Δ points", delta.text, `${level} interval`),
    standingFigure(
      "rates",
      "Pass rate",
      measurement.passRate,
      `baseline ${measurement.baselinePassRate}`,
    ),
    standingFigure("cost", "Cost of a trial", cost, costRatio?.text),
  );
}

/** @param {string[]} skills */
function tieNote(skills) {
  const others = skills.length - MOST_TIES_NAMED;
  const named = skills.slice(0, MOST_TIES_NAMED).join(", ");
  const text = `Can't be told apart from ${named}${others > 0 ? ` and ${counted(others, "other")}` : ""}.`;
  return html("small", { class: "tie", title: skills.join(", ") }, text);
}

/** @param {Entry} entry @param {Axis} axis */
function entryItem(entry, axis) {
  const { skill, rank, tiedWith, history, href } = entry;
  const isTied = tiedWith.length > 0;
  const earlier = history.map((measurement) => standing(measurement, axis, { weight: "minor" }));
  const summary = html("summary", "", counted(history.length, "earlier result"));
  return html(
    "li",
    "entry",
    standing(entry, axis, {
      rank: [html("strong", "", rank), isTied && html("small", "", "tied")],
      name: html("a", { class: "skill", href }, skill),
      note: isTied && tieNote(tiedWith),
      weight: "major",
    }),
    history.length > 0 && html("details", "history", summary, ...earlier),
  );
}

/** @param {Board} board @param {boolean} isSample */
export function boardCard({ agent, model, suite, conditions, scripted, entries }, isSample) {
  const deltas = entries.flatMap((entry) => [entry, ...entry.history]).map(({ delta }) => delta);
  const axis = deltaAxis(deltas, 0);
  const headings = html(
    "div",
    { class: "standing headings", "aria-hidden": "true" },
    html("div", "rank", "Rank"),
    html("div", "who", "Skill"),
    axisStrip(axis),
    html("div", "delta", "Δ points"),
    html("div", "rates", "Pass rate"),
    html("div", "cost", "Cost of a trial"),
  );
  return card(
    [
      html("span", "", [agent, model, suite].filter((name) => name !== "–").join(" · ")),
      scriptedMark(scripted),
      isSample && html("span", "badge sample", "sample"),
    ],
    null,
    conditions.length > 0 && factList(conditions, "conditions"),
    html(
      "div",
      "board",
      headings,
      html("ul", "", ...entries.map((entry) => entryItem(entry, axis))),
    ),
  );
}
