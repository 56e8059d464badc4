// A confusion matrix.

/** @import { Matrix } from "./types.js" */
import { html } from "./dom.js";
import { scroller } from "./widgets.js";

/** @param {string} title @param {Matrix} matrix */
export function confusionMatrix(title, { rows, columns, cells }) {
  const grid = rows.map((_, row) =>
    columns.map((_, column) => html("td", row === column ? "diagonal" : "")),
  );
  for (const [row, column, count] of cells) {
    const attributes = {
      class: row === column ? "counted passed" : "counted failed",
      title: `${rows[row]} → ${columns[column]}: ${count}`,
    };
    grid[row]?.splice(column, 1, html("td", attributes, String(count)));
  }
  const titles = columns.map((name) => html("th", { scope: "col" }, html("span", "", name)));
  const body = rows.map((name, row) =>
    html("tr", "", html("th", { scope: "row", title: name }, name), ...(grid[row] ?? [])),
  );
  const head = html("thead", "", html("tr", "", html("td"), ...titles));
  return scroller(title, html("table", "matrix", head, html("tbody", "", ...body)));
}
