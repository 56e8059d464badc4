// The findings of a study: an audit, an ablation, a sharpening, triggers or a set of scenarios.

/** @import { Block, DossierPage, Effect } from "./types.js" */
import { diffView } from "./diff.js";
import { html } from "./dom.js";
import { mountFrame } from "./frame.js";
import { axisStrip, deltaAxis, intervalStrip } from "./interval.js";
import { confusionMatrix } from "./matrix.js";
import { card, clampedName, dataTable, scriptedMark, withWholeIntervals } from "./widgets.js";

/** @param {Effect[]} effects @param {number} margin */
function effectsPlot(effects, margin) {
  const figures = effects.map((effect) => effect.figure);
  const axis = deltaAxis(figures, margin);
  const rows = effects.map(({ label, badge, tone, figure }) =>
    html(
      "div",
      "forest-row major",
      html("span", "effect", clampedName(label), html("span", `badge toned ${tone}`, badge)),
      intervalStrip(axis, figure, `major ${tone}`, margin),
      html("span", "figure", figure.text),
    ),
  );
  return html("div", "forest effects", ...rows, html("div", "forest-axis", axisStrip(axis)));
}

/** @param {Block} block */
function blockBody(block) {
  switch (block.kind) {
    case "table":
      return dataTable(block.title, block.table, "prose");
    case "effects":
      return effectsPlot(block.effects, block.margin);
    case "matrix":
      return confusionMatrix(block.title, block.matrix);
    case "list":
      return html("ul", "notes", ...block.items.map((item) => html("li", "", item)));
    case "diff":
      return diffView(block.text);
    case "links": {
      const links = block.links.map(({ text, href }) => html("li", "", html("a", { href }, text)));
      return html("ul", "notes", ...links);
    }
  }
}

/** @param {HTMLElement} root @param {DossierPage} page */
export function mountDossier(root, page) {
  const { tone, badge, text, remarks } = page.headline;
  const finding = html(
    "div",
    `verdict ${tone}`,
    html("p", "badges", html("span", `badge toned ${tone}`, badge), scriptedMark(page.scripted)),
    html("p", "headline", ...withWholeIntervals(text)),
    ...remarks.map((remark) => html("p", "remarks", remark)),
  );
  const cards = page.blocks.map((block) =>
    card([block.title, scriptedMark(page.scripted)], block.legend || null, blockBody(block)),
  );
  const attributes = { class: "card verdicts", "aria-label": "Verdict" };
  mountFrame(root, page, html("section", attributes, finding), ...cards);
}
