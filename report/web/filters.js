// Which tasks and trials the reader has asked for, and the controls for asking.

/** @import { Row, Tally } from "./tally.js" */
/** @import { Task, Trial } from "./types.js" */
/** @import { Option } from "./widgets.js" */
import { amend, readAddress } from "./address.js";
import { html, redrawOnChange } from "./dom.js";
import { armsDiffer, rateGaps } from "./tally.js";
import { anyOrOneOf, field, menu } from "./widgets.js";

/** @typedef {ReturnType<typeof readFilter>} Filter */

export const NO_FILTER = { q: null, status: null, flag: null, differ: null, page: null };

/** @type {Option[]} */
const SORT_OPTIONS = [
  ["", "Name"],
  ["gain", "Largest gain"],
  ["loss", "Largest loss"],
];

export function readFilter() {
  const address = readAddress();
  return {
    text: address.get("q") ?? "",
    status: address.get("status") ?? "",
    flag: address.get("flag") ?? "",
    onlyDiffering: address.has("differ"),
    sort: address.get("sort") ?? "",
  };
}

/**
 * @param {Filter} filter
 * @param {Task} task
 * @param {Trial} trial
 */
export function trialMatches({ status, flag }, task, trial) {
  if (status && trial.status !== status) return false;
  return !flag || task.flag === flag || trial.flags.includes(flag);
}

/** @param {Filter} filter @param {Row} row */
function rowMatches(filter, row) {
  const { task, cells } = row;
  const searched = [task.id, ...task.tags].join("\n").toLowerCase();
  const words = filter.text.toLowerCase().split(/\s+/);
  if (!words.every((word) => searched.includes(word))) return false;
  if (filter.onlyDiffering && !armsDiffer(row)) return false;
  if (!filter.status && !filter.flag) return true;
  return cells.some((cell) => cell.trials.some((trial) => trialMatches(filter, task, trial)));
}

/**
 * The rows that pass the filter, in its order.
 * @param {Tally} tally
 * @param {Filter} filter
 */
export function filteredRows(tally, filter) {
  const rows = tally.rows.filter((row) => rowMatches(filter, row));
  if (filter.sort !== "gain" && filter.sort !== "loss") return rows;
  const sign = filter.sort === "gain" ? 1 : -1;
  // A gap is at least -1, so a task with nothing to compare comes last.
  return rows
    .map((row) => ({ row, gap: Math.max(-2, ...rateGaps(row).map((gap) => sign * gap)) }))
    .sort((one, other) => other.gap - one.gap)
    .map(({ row }) => row);
}

/** @param {string} name */
function filterSetter(name) {
  return (/** @type {string} */ value) => amend({ [name]: value, page: null });
}

export function createFilterBar() {
  const search = html("input", { type: "search", placeholder: "Name or tag", spellcheck: "false" });
  search.addEventListener("input", () => filterSetter("q")(search.value));
  const differ = html("input", { type: "checkbox" });
  differ.addEventListener("change", () => filterSetter("differ")(differ.checked ? "1" : ""));
  const menus = html("div", "menus");
  const element = html(
    "div",
    { class: "filters", role: "search" },
    field("Task", search),
    menus,
    html("label", "check", differ, "Arms differ"),
  );

  /** @param {Tally} tally @param {Filter} filter */
  function draw({ flags }, { text, status, flag, onlyDiffering, sort }) {
    if (search.value !== text) search.value = text;
    differ.checked = onlyDiffering;
    const statuses = anyOrOneOf("Any", ["passed", "failed", "fault"]);
    redrawOnChange(menus, [flags, status, flag, sort], () => [
      menu("Status", statuses, status, filterSetter("status")),
      menu("Flag", anyOrOneOf("Any", flags), flag, filterSetter("flag")),
      menu("Sort by", SORT_OPTIONS, sort, filterSetter("sort")),
    ]);
  }
  return { element, search, draw };
}
