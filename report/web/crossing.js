// A crossed design as a grid, with an arm in each cell.

/** @import { Arm, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { caveatBadge } from "./remarks.js";
import { armTone, card, clampedName, noticeMarks, scroller, standingBadge } from "./widgets.js";

/** @param {Arm | undefined} arm */
function crossingCell(arm) {
  if (!arm) return html("td", "quiet", "not run");
  const content = html(
    "div",
    { class: `crossed-arm ${armTone(arm)}`, title: arm.id },
    html("strong", "", arm.passRate?.text ?? "–"),
    arm.cost && html("span", "", `${arm.cost.text} a trial`),
    html("span", "badges", standingBadge(arm), arm.caveats.length > 0 && caveatBadge()),
  );
  return html("td", "", content);
}

/** @param {string[]} texts */
function stackedNames(texts) {
  return html("span", "stacked", ...texts.map(clampedName));
}

/**
 * Null unless the run is a crossed design.
 * @param {ReportPage} page
 */
export function crossingGrid(page) {
  const { arms, crossing } = page;
  if (!crossing) return null;
  const { rowKeys, columnKey, columns, rows } = crossing;
  const titles = columns.map((value) =>
    html("th", { scope: "col" }, html("small", "", `${columnKey} `), clampedName(value)),
  );
  const lines = rows.map((row) => {
    const cells = row.arms.map((index) => crossingCell(index === null ? undefined : arms[index]));
    return html("tr", "", html("th", { scope: "row" }, stackedNames(row.values)), ...cells);
  });
  const table = html(
    "table",
    "crossing",
    html(
      "thead",
      "",
      html("tr", "", html("th", { scope: "col" }, stackedNames(rowKeys)), ...titles),
    ),
    html("tbody", "", ...lines),
  );
  table.style.setProperty("--columns", String(columns.length));
  const title = [...rowKeys, columnKey].join(" × ");
  return card(
    [title, ...noticeMarks(page, ["provisional", "incomplete", "notional"])],
    "Each cell has an arm's pass rate, its mean cost and its decision against the baseline.",
    scroller(title, table),
  );
}
