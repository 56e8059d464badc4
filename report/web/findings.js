// The parts of a report that are only read: the decision, plots, tables, notes and what was pinned.

/** @import { ReportPage, Section, Table, Why } from "./types.js" */
import { armList } from "./arm-list.js";
import { crossingGrid } from "./crossing.js";
import { isCrowded } from "./crowding.js";
import { decisionCard, gatesCard } from "./decision.js";
import { html } from "./dom.js";
import { forestPlot } from "./forest.js";
import { costPlot } from "./scatter.js";
import { card, dataTable, factList, scriptedMark } from "./widgets.js";

/** @param {Table} setups */
function setupsCard(setups) {
  const title = "How the arms differ";
  return card([title], null, html("div", "setups", dataTable(title, setups, "prose")));
}

/** @param {Section} section @param {boolean} scripted */
function skillsCard({ title, legend, table }, scripted) {
  return card([title, scriptedMark(scripted)], legend, dataTable(title, table, "figures"));
}

/** @param {Why} why @param {boolean} scripted */
function whyCard({ title, findings, remarks }, scripted) {
  const items = [
    ...findings.map(({ text, href }) =>
      html("li", "", `${text} `, html("a", { href }, "Two trials")),
    ),
    ...remarks.map((remark) => html("li", "", remark)),
  ];
  return card([title, scriptedMark(scripted)], null, html("ul", "notes why", ...items));
}

/** @param {ReportPage} page */
export function leadingFindings(page) {
  const plots = isCrowded(page)
    ? html("div", "plots", costPlot(page), forestPlot(page))
    : html("div", "plots paired", forestPlot(page), costPlot(page));
  return [
    decisionCard(page),
    gatesCard(page.gates),
    armList(page),
    crossingGrid(page),
    page.bySkill && skillsCard(page.bySkill, page.scripted),
    plots,
    ...page.whys.map((why) => whyCard(why, page.scripted)),
    page.setups && setupsCard(page.setups),
  ];
}

/** Turns a column for each arm into a row for each. @param {Table} table @returns {Table} */
function withArmsAsRows({ header, rows }) {
  return {
    header: ["Arm", ...rows.map(([title = ""]) => title)],
    rows: header.slice(1).map((arm, index) => [arm, ...rows.map((row) => row[index + 1] ?? "")]),
  };
}

/** @param {ReportPage} page */
export function supportingFindings(page) {
  const { sections, notes, pinned, scripted } = page;
  const tables = sections.map(({ title, legend, table }) => {
    const shown = isCrowded(page) ? withArmsAsRows(table) : table;
    return card([title, scriptedMark(scripted)], legend, dataTable(title, shown, "figures"));
  });
  const noteItems = notes.map((note) => html("li", "", note));
  return [
    html("div", isCrowded(page) ? "tables" : "tables paired", ...tables),
    notes.length > 0 && card(["Notes"], null, html("ul", "notes", ...noteItems)),
    pinned.length > 0 && card(["What was pinned"], null, factList(pinned, "pinned")),
  ];
}
