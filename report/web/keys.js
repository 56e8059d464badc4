// Single-key shortcuts, and the help that lists them.

import { html } from "./dom.js";
import { button } from "./widgets.js";

/** @type {[keys: string[], effect: string][]} */
const KEY_HELP = [
  [["/"], "Filter the tasks"],
  [["g"], "Go to the grid"],
  [["←", "↑", "↓", "→"], "Move in the grid"],
  [["Home", "End"], "First or last task on the page"],
  [["PgUp", "PgDn"], "Turn the grid's page"],
  [["Enter"], "Open a cell's trials"],
  [["j", "k"], "Next or previous trial"],
  [["e"], "Expand or fold every tool call"],
  [["c"], "Copy a link to the trial"],
  [["Esc"], "Close"],
  [["t"], "Switch theme"],
  [["?"], "Show these keys"],
];

/**
 * Acts on keys that are pressed within `scope`, unless they are being typed into a control.
 * @param {HTMLElement} scope
 * @param {Record<string, () => void>} actions
 * @param {() => boolean} isActive
 */
export function bindKeys(scope, actions, isActive = () => true) {
  scope.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !isActive()) return;
    if (event.target instanceof Element && event.target.matches("select, [type=search]")) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]?.();
  });
}

export function showKeyHelp() {
  if (document.querySelector(".key-help")) return;
  const rows = KEY_HELP.flatMap(([keys, effect]) => [
    html("dt", "", ...keys.map((key) => html("kbd", "", key))),
    html("dd", "", effect),
  ]);
  const close = button("Close", () => dialog.close());
  const dialog = html(
    "dialog",
    { class: "key-help", "aria-label": "Keys" },
    html("header", "", html("h2", "", "Keys"), close),
    html("dl", "", ...rows),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
