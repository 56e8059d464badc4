// The small parts that every page shares.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Arm, CostVerdict, Decision, Fact, Notice, ReportPage, Table, Verdict } from "./types.js" */
import { html } from "./dom.js";

/** @typedef {[value: string, text: string]} Option */

/**
 * @param {Child} label
 * @param {() => void} onPress
 * @param {Attributes} attributes
 */
export function button(label, onPress, attributes = {}) {
  const element = html("button", { type: "button", class: "button", ...attributes }, label);
  element.addEventListener("click", onPress);
  return element;
}

/**
 * A labelled menu. A chosen value that is not on offer is added, so that the menu never shows
 * something other than what is in force.
 * @param {string} label
 * @param {Option[]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChoose
 */
export function menu(label, options, chosen, onChoose) {
  const isOffered = options.some(([value]) => value === chosen);
  const select = html("select", { "aria-label": label, "data-keep": `menu ${label}` });
  for (const [value, text] of isOffered ? options : [...options, [chosen, chosen]]) {
    select.append(html("option", { value, selected: value === chosen }, text));
  }
  select.addEventListener("change", () => onChoose(select.value));
  return field(label, select);
}

/**
 * @param {string} anyText What the empty choice is called.
 * @param {string[]} values
 * @returns {Option[]}
 */
export function anyOrOneOf(anyText, values) {
  return [["", anyText], ...values.map((value) => /** @type {Option} */ ([value, value]))];
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return html("label", "field", html("span", "", label), control);
}

/**
 * @param {Child[]} heading
 * @param {string | null} caption
 * @param {Child[]} children
 */
export function card(heading, caption, ...children) {
  const title = html("h2", "", ...heading);
  return html("section", "card", title, caption && html("p", "caption", caption), ...children);
}

/** @param {boolean} isScripted */
export function scriptedMark(isScripted) {
  const title = "A script played the model, so this says nothing of a real one.";
  return isScripted && html("span", { class: "badge scripted", title }, "scripted");
}

/**
 * Repeats a page's notices on a plot, so that a picture of the plot alone still has them.
 * @param {ReportPage} page
 * @param {Notice["kind"][]} kinds Those that bear on the plot, besides `scripted`.
 */
export function noticeMarks({ scripted, notices }, kinds) {
  const borne = kinds.filter((kind) => notices.some((notice) => notice.kind === kind));
  return [
    scriptedMark(scripted),
    ...borne.map((kind) => html("span", "badge toned flagged", kind)),
  ];
}

/** A name that takes a few lines at most, and breaks after a slash. @param {string} name */
export function clampedName(name) {
  const parts = name.split(/(?<=\/)/).flatMap((part, index) => [index > 0 && html("wbr"), part]);
  return html("span", { class: "name", title: name }, ...parts);
}

/** Keeps a line from breaking between an interval's two ends. @param {string} sentence */
export function withWholeIntervals(sentence) {
  const parts = sentence.split(/(\[[^[\]]{1,20}\][.,]?)/);
  return parts.map((part, index) => (index % 2 ? html("span", "interval", part) : part));
}

/** @param {Verdict | CostVerdict} verdict */
export function verdictBadge(verdict) {
  return html("span", `badge toned ${verdict}`, verdict);
}

/** @param {Decision} decision */
export function decisionBadge(decision) {
  return html("span", `badge toned decision ${decision}`, decision);
}

/** An arm's decision, or that it is the baseline. @param {Arm} arm */
export function standingBadge({ isBaseline, decision }) {
  if (isBaseline) return html("span", "badge baseline", "baseline");
  return decision && decisionBadge(decision);
}

/** The class that colours an arm's marks. @param {Arm} arm */
export function armTone({ isBaseline, decision }) {
  return isBaseline ? "baseline" : (decision ?? "");
}

/** @param {Fact[]} facts @param {string} className */
export function factList(facts, className) {
  const pairs = facts.map(({ label, value }) =>
    html("div", "", html("dt", "", label), html("dd", "", value)),
  );
  return html("dl", className, ...pairs);
}

/**
 * Lets wide content scroll by itself, by keyboard too, so that the page never does.
 * @param {string} name
 * @param {HTMLElement} content
 */
export function scroller(name, content) {
  const attributes = { role: "group", "aria-label": name, "data-keep": `scroller ${name}` };
  return html("div", { class: "scroller", ...attributes }, content);
}

/**
 * @param {string} name
 * @param {Omit<Table, "rows"> & { rows: Child[][] }} table
 * @param {"figures" | "prose"} kind Figures are set to the right.
 */
export function dataTable(name, { header, rows }, kind) {
  /** @param {string} scope @param {Child} content */
  const nameCell = (scope, content) =>
    html("th", { scope }, typeof content === "string" ? clampedName(content) : content);
  const titles = header.map((text) => (text ? nameCell("col", text) : html("td")));
  const body = html("tbody");
  for (const [first, ...rest] of rows) {
    const cells = rest.map((cell) => html("td", "", cell));
    body.append(html("tr", "", nameCell("row", first), ...cells));
  }
  const head = html("thead", "", html("tr", "", ...titles));
  return scroller(name, html("table", `data ${kind}`, head, body));
}

/** @param {Child[]} children */
export function emptyNote(...children) {
  return html("p", "empty", ...children);
}

/**
 * A fold whose content is built when it is first opened.
 * @param {Attributes} attributes
 * @param {Child[]} summary
 * @param {() => Child[]} build
 */
export function lazyFold(attributes, summary, build) {
  const fold = html("details", attributes, html("summary", "", ...summary));
  const fill = () => fold.append(html("div", "fold-body", ...build()));
  fold.addEventListener("toggle", fill, { once: true });
  return fold;
}
