// The parts of a report that are only read: verdicts, plots, tables, notes and what was pinned.

/** @import { Arm, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { forestPlot } from "./forest.js";
import { costPlot } from "./scatter.js";
import { card, dataTable, factList, scriptedMark, verdictBadge } from "./widgets.js";

/** With more arms than this, each plot and table takes the page's whole width. */
const MOST_ARMS_IN_A_COLUMN = 3;

/** Keeps a line from breaking between an interval's two ends. @param {string} sentence */
export function withWholeIntervals(sentence) {
  const parts = sentence.split(/(\[[^[\]]{1,20}\]\.?)/);
  return parts.map((part, index) => (index % 2 ? html("span", "", part) : part));
}

/** @param {Arm} arm @param {boolean} isScripted */
function verdictStatement({ verdict, headline, remarks }, isScripted) {
  return html(
    "div",
    `verdict ${verdict ?? ""}`,
    html("p", "badges", verdict && verdictBadge(verdict), scriptedMark(isScripted)),
    html("p", "headline", ...withWholeIntervals(headline ?? "")),
    remarks.length > 0 && html("p", "remarks", ...withWholeIntervals(remarks.join(" "))),
  );
}

/** @param {ReportPage} page */
export function leadingFindings(page) {
  const isCrowded = page.arms.length > MOST_ARMS_IN_A_COLUMN;
  const verdicts = page.arms
    .filter((arm) => arm.headline)
    .map((arm) => verdictStatement(arm, page.scripted));
  const attributes = { class: `card verdicts ${isCrowded ? "many" : ""}`, "aria-label": "Verdict" };
  return [
    verdicts.length > 0 && html("section", attributes, ...verdicts),
    html("div", isCrowded ? "plots" : "plots paired", forestPlot(page), costPlot(page)),
  ];
}

/** @param {ReportPage} page */
export function supportingFindings({ arms, sections, notes, pinned, scripted }) {
  const tables = sections.map(({ title, legend, table }) =>
    card([title, scriptedMark(scripted)], legend, dataTable(title, table, "figures")),
  );
  const noteItems = notes.map((note) => html("li", "", note));
  return [
    html("div", arms.length > MOST_ARMS_IN_A_COLUMN ? "tables" : "tables paired", ...tables),
    notes.length > 0 && card(["Notes"], null, html("ul", "notes", ...noteItems)),
    pinned.length > 0 && card(["What was pinned"], null, factList(pinned, "pinned")),
  ];
}
