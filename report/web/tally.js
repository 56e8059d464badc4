// Sorts a run's trials into the grid's rows and cells.

/** @import { Arm, ReportPage, Task, Trial } from "./types.js" */
import { compareNames, distinctNames } from "./words.js";

/**
 * @typedef {object} Cell One arm's trials of one task.
 * @property {Arm} arm
 * @property {Trial[]} trials
 * @property {number} passed
 * @property {number} graded Faults are not among them.
 *
 * @typedef {object} Row
 * @property {Task} task
 * @property {Cell[]} cells One for each arm.
 *
 * @typedef {object} Tally
 * @property {ReportPage} page
 * @property {Row[]} rows By name.
 * @property {string[]} flags Every flag that a task or a trial has.
 */

/** @param {ReportPage} page @returns {Tally} */
export function tallyTrials(page) {
  /** @type {Row[]} */
  const rows = page.tasks.map((task) => ({
    task,
    cells: page.arms.map((arm) => ({ arm, trials: [], passed: 0, graded: 0 })),
  }));
  const flags = new Set(page.tasks.flatMap(({ flag }) => (flag ? [String(flag)] : [])));
  for (const trial of page.trials) {
    const cell = rows[trial.task]?.cells[trial.arm];
    if (!cell) continue;
    cell.trials.push(trial);
    if (trial.status !== "fault") cell.graded += 1;
    if (trial.status === "passed") cell.passed += 1;
    for (const flag of trial.flags) flags.add(flag);
  }
  rows.sort((one, other) => compareNames(one.task.id, other.task.id));
  return { page, rows, flags: distinctNames(flags) };
}

/**
 * Each later arm's pass rate less the first arm's, where both have graded trials.
 * @param {Row} row
 */
export function rateGaps({ cells: [first, ...others] }) {
  if (!first?.graded) return [];
  const firstRate = first.passed / first.graded;
  return others.filter((cell) => cell.graded).map((cell) => cell.passed / cell.graded - firstRate);
}

/** @param {Row} row */
export function armsDiffer({ cells }) {
  const rates = cells.filter((cell) => cell.graded).map((cell) => cell.passed / cell.graded);
  return new Set(rates).size > 1;
}
