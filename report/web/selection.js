// Which trials the viewer shows. The hash names them by task, arm and number, which stay the
// same when a report is written again.

/** @import { Filter } from "./filters.js" */
/** @import { Row, Tally } from "./tally.js" */
/** @import { Trial } from "./types.js" */
import { amend, readAddress, visit } from "./address.js";
import { trialMatches } from "./filters.js";

/**
 * @typedef {object} Side
 * @property {string} armId
 * @property {string} number
 * @property {Trial[]} trials All of that arm on the task.
 * @property {Trial | undefined} trial Undefined if the run has none by that number.
 *
 * @typedef {object} Selection
 * @property {string} taskId
 * @property {Side[]} sides The linked trial, and then what it is compared with, if anything.
 */

/** The names in the hash of each side's arm and number. */
export const SIDE_NAMES = /** @type {const} */ ([
  { arm: "arm", number: "trial" },
  { arm: "vs", number: "vstrial" },
]);

/**
 * @param {string | null} task
 * @param {string | null} arm
 * @param {string | null} trial
 */
export function openTrial(task, arm, trial) {
  visit({ task, arm, trial, vs: null, vstrial: null });
}

export function closeTrial() {
  openTrial(null, null, null);
}

/**
 * A number that the hash names is never swapped for another.
 * @param {Row | undefined} row
 * @param {string} armId
 * @param {string | null} named
 * @param {(trial: Trial) => boolean} isPreferred
 * @returns {Side}
 */
function sideOf(row, armId, named, isPreferred) {
  const trials = row?.cells.find((cell) => cell.arm.id === armId)?.trials ?? [];
  const number = named ?? String((trials.find(isPreferred) ?? trials[0])?.number ?? 1);
  return { armId, number, trials, trial: trials.find((trial) => String(trial.number) === number) };
}

/**
 * @param {Tally} tally
 * @returns {Selection | null}
 */
export function readSelection({ page: { arms }, rows }) {
  const address = readAddress();
  const taskId = address.get("task");
  if (taskId === null) return null;
  const row = rows.find(({ task }) => task.id === taskId);
  const armId = address.get("arm") ?? arms.at(-1)?.id ?? "";
  const first = sideOf(row, armId, address.get("trial"), () => true);
  // The baseline is the first arm. With only one arm, its trials are compared with each other.
  const otherId = address.get("vs") ?? arms.find((arm) => arm.id !== armId)?.id;
  if (otherId === undefined && first.trials.length < 2) return { taskId, sides: [first] };
  const isSameArm = (otherId ?? armId) === armId;
  const second = sideOf(row, otherId ?? armId, address.get("vstrial"), (trial) =>
    isSameArm ? trial !== first.trial : String(trial.number) === first.number,
  );
  return { taskId, sides: [first, second] };
}

/**
 * The nearest trial of the first side's arm that passes the filter, in the grid's order.
 * @param {Selection} selection
 * @param {Row[]} rows
 * @param {Filter} filter
 * @param {1 | -1} direction
 * @returns {(() => void) | null} What goes there, or null at the end.
 */
export function stepFrom({ taskId, sides: [side] }, rows, filter, direction) {
  const ordered = direction > 0 ? rows : rows.toReversed();
  const here = ordered.findIndex((row) => row.task.id === taskId);
  for (const { task, cells } of ordered.slice(Math.max(here, 0))) {
    const ahead = (cells.find((cell) => cell.arm.id === side?.armId)?.trials ?? []).filter(
      (trial) =>
        trialMatches(filter, task, trial) &&
        (task.id !== taskId || (trial.number - Number(side?.number)) * direction > 0),
    );
    const next = ahead.at(direction > 0 ? 0 : -1);
    if (next) return () => amend({ task: task.id, trial: String(next.number), vstrial: null });
  }
  return null;
}
