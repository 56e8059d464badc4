// How a run stands, and who works on it.

/** @import { Child } from "./dom.js" */
/** @import { ListedRun, Live, Table } from "./types.js" */
import { html } from "./dom.js";
import { dataTable, emptyNote } from "./widgets.js";
import { grouped } from "./words.js";

/** @param {Live | ListedRun} run */
function stateTone({ state, hasEnded }) {
  if (state === "complete") return "passed";
  if (state === "running") return "running";
  return hasEnded ? "fault" : "flagged";
}

/**
 * @param {Live | ListedRun} run
 * @param {Child} name
 */
export function runProgress(run, name) {
  const { state, finished, total, running, spend, cap, remark } = run;
  /** @param {string} className @param {number} trials */
  const segment = (className, trials) => {
    const element = html("span", className);
    element.style.width = `${total ? (100 * trials) / total : 0}%`;
    return element;
  };
  const bar = {
    class: "progress",
    role: "progressbar",
    "aria-label": "Trials finished",
    "aria-valuenow": finished,
    "aria-valuemax": total,
  };
  const facts = [
    html("strong", "", `${grouped(finished)} of ${grouped(total)} finished`),
    !run.hasEnded && `${grouped(running)} running`,
    spend,
    cap && `cap ${cap}`,
  ].map((fact) => fact && html("li", "", fact));
  return html(
    "div",
    "run",
    html("h2", "", name, html("span", `badge toned ${stateTone(run)}`, state)),
    html("ul", "inline-facts", ...facts),
    html("div", bar, segment("finished", finished), segment("under-way", running)),
    remark && html("p", "remark", remark),
  );
}

/** @param {Table} workers */
export function workerTable(workers) {
  if (workers.rows.length === 0) return emptyNote("No worker is connected.");
  return dataTable("Workers", workers, "prose");
}
