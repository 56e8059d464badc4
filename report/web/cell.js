// What one cell of the grid shows: its passes, and a mark for each trial.

/** @import { Filter } from "./filters.js" */
/** @import { Cell } from "./tally.js" */
/** @import { Task, Trial } from "./types.js" */
import { html } from "./dom.js";
import { trialMatches } from "./filters.js";
import { counted, grouped } from "./words.js";

const MOST_MARKS = 20;

/** @param {Trial} trial */
export function describeTrial({ number, status, flags }) {
  return `${number}: ${[status, ...flags].join(", ")}`;
}

/** @param {Trial} trial @param {boolean} matches */
function trialMark(trial, matches) {
  const classes = ["mark", trial.status, trial.flags.length > 0 && "flagged", !matches && "faded"];
  return html("span", {
    class: classes.filter(Boolean).join(" "),
    title: `Trial ${describeTrial(trial)}`,
    "data-trial": trial.number,
  });
}

/**
 * @param {Task} task
 * @param {Cell} cell
 * @param {Filter} filter
 * @returns {{ content: HTMLElement[], spoken: string }}
 */
export function cellContent(task, { arm, trials, passed, graded }, filter) {
  const matches = (/** @type {Trial} */ trial) => trialMatches(filter, task, trial);
  const isCapped = trials.length > MOST_MARKS;
  const marked = isCapped ? trials.filter(matches).slice(0, MOST_MARKS) : trials;
  const faults = trials.length - graded;
  const flagged = trials.filter((trial) => trial.flags.length > 0).length;
  const extras = [faults && counted(faults, "fault"), flagged && `${grouped(flagged)} flagged`];
  const unmarked = `and ${grouped(trials.length - marked.length)} more`;
  const totals = extras.filter(Boolean).join(", ");
  const passes = graded ? `${passed} of ${graded} passed` : "no graded trial";
  return {
    content: [
      html("span", "passes", graded ? `${grouped(passed)}/${grouped(graded)}` : "–"),
      html(
        "span",
        "marks",
        ...marked.map((trial) => trialMark(trial, matches(trial))),
        isCapped && html("small", "", unmarked, totals && `; in all, ${totals}`),
      ),
    ],
    spoken: [task.id, arm.id, trials.length ? passes : "no trials", ...extras]
      .filter(Boolean)
      .join(", "),
  };
}

export function markLegend() {
  const entries = [
    ["passed", "passed"],
    ["failed", "failed"],
    ["fault", "fault, counted in no rate"],
    ["flagged", "has a flag"],
  ].map(([kind, meaning]) => html("li", "", html("span", `mark ${kind}`), meaning));
  return html("ul", "legend", ...entries);
}
