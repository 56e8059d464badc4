// The dialog that shows two trials of a task side by side.

/** @import { Filter } from "./filters.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Row, Tally } from "./tally.js" */
import { publicUrl } from "./address.js";
import { html, redrawOnChange } from "./dom.js";
import { bindKeys } from "./keys.js";
import { closeTrial, readSelection, SIDE_NAMES, stepFrom } from "./selection.js";
import { ViewerSide } from "./side.js";
import { TRIAL_SECTIONS } from "./trial.js";
import { button, scriptedMark } from "./widgets.js";

const COPIED_NOTICE_MS = 2_000;

export class TrialViewer {
  #isExpanded = false;
  /** @type {Selection | null} */
  #selection = null;
  /** @type {Record<"previous" | "next", (() => void) | null>} */
  #steps = { previous: null, next: null };
  #onClose;

  #sides = SIDE_NAMES.map((names) => new ViewerSide(names, () => this.#isExpanded));
  #title = html("h2");
  #tabs = html("div", "side-tabs");
  #previous = button("← Previous", () => this.#steps.previous?.(), { title: "Previous trial (k)" });
  #next = button("Next →", () => this.#steps.next?.(), { title: "Next trial (j)" });
  #expand = button("Expand all", () => this.#toggleExpanded(), { title: "Tool calls (e)" });
  #copy = button("Copy link", () => this.#copyLink(), { "aria-live": "polite" });
  #body = html(
    "div",
    { class: "viewer-body", tabindex: 0 },
    html("div", "pickers", ...this.#sides.map((side) => side.picker)),
    html("div", "panes", ...this.#sides.map((side) => side.pane)),
  );
  element = html(
    "dialog",
    { class: "viewer", "aria-label": "Trials", "data-side": 0 },
    html(
      "header",
      "",
      this.#title,
      html("nav", "jumps", ...TRIAL_SECTIONS.map((name, index) => this.#jumpButton(name, index))),
      html("div", "actions", this.#previous, this.#next, this.#expand, this.#copy),
      button("Close", closeTrial, { class: "button close", title: "Close (Esc)" }),
    ),
    this.#tabs,
    this.#body,
  );

  /** @param {(taskId: string, armId: string) => void} onClose Is told what was shown last. */
  constructor(onClose) {
    this.#onClose = onClose;
    this.element.addEventListener("cancel", closeTrial);
    this.element.addEventListener("mousedown", (event) => {
      const isOnBackdrop = event.target === this.element;
      if (!isOnBackdrop) return;
      event.preventDefault();
      closeTrial();
    });
    // A button that removes itself leaves the focus outside the dialog, so the body listens.
    const keys = {
      j: () => this.#steps.next?.(),
      k: () => this.#steps.previous?.(),
      e: () => this.#toggleExpanded(),
      c: () => this.#copyLink(),
    };
    bindKeys(document.body, keys, () => this.element.open);
  }

  /**
   * Opens, changes or closes the viewer to match the hash.
   * @param {Tally} tally
   * @param {Row[]} rows Those that pass the filter.
   * @param {Filter} filter
   */
  draw(tally, rows, filter) {
    const before = this.#selection;
    const selection = readSelection(tally);
    this.#selection = selection;
    if (!selection) {
      if (before) this.#close(before);
      return;
    }
    const { taskId, sides } = selection;
    const { scripted } = tally.page;
    redrawOnChange(this.#title, [taskId, scripted], () => [
      html("span", { title: taskId }, taskId),
      scriptedMark(scripted),
    ]);
    this.element.classList.toggle("single", sides.length === 1);
    for (const [index, side] of sides.entries()) this.#sides[index]?.draw(tally.page, taskId, side);
    if (!before || sides.length === 1) this.element.dataset.side = "0";
    this.#drawTabs();
    this.#steps = {
      previous: stepFrom(selection, rows, filter, -1),
      next: stepFrom(selection, rows, filter, 1),
    };
    this.#previous.setAttribute("aria-disabled", String(!this.#steps.previous));
    this.#next.setAttribute("aria-disabled", String(!this.#steps.next));
    if (!this.element.open) this.element.showModal();
    // Redrawing a pane drops the focus if it was there.
    if (!before || document.activeElement === document.body) this.#body.focus();
  }

  /** @param {Selection} last */
  #close({ taskId, sides }) {
    this.element.close();
    for (const side of this.#sides) side.clear();
    this.#onClose(taskId, sides[0]?.armId ?? "");
  }

  /** A narrow screen shows one side at a time. */
  #drawTabs() {
    const labels = (this.#selection?.sides ?? []).map((side) => `${side.armId} #${side.number}`);
    const { dataset } = this.element;
    redrawOnChange(this.#tabs, [labels, dataset.side], () =>
      labels.map((label, index) => {
        const choose = () => {
          dataset.side = String(index);
          this.#drawTabs();
        };
        const isChosen = String(dataset.side === String(index));
        return button(label, choose, {
          class: "tab",
          "aria-pressed": isChosen,
          "data-keep": index,
        });
      }),
    );
  }

  /** @param {string} name @param {number} index */
  #jumpButton(name, index) {
    const jump = () => {
      const sections = this.#sides.map((side) => side.pane.children[index]);
      sections.find((section) => section?.checkVisibility())?.scrollIntoView();
    };
    return button(name, jump, { class: "jump" });
  }

  #toggleExpanded() {
    this.#isExpanded = !this.#isExpanded;
    this.#expand.textContent = this.#isExpanded ? "Fold all" : "Expand all";
    for (const call of this.#body.querySelectorAll("details.tool")) {
      call.toggleAttribute("open", this.#isExpanded);
    }
  }

  async #copyLink() {
    const link = publicUrl().href;
    try {
      await navigator.clipboard.writeText(link);
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      prompt("Copy this link:", link);
      return;
    }
    this.#copy.textContent = "Copied";
    setTimeout(() => this.#copy.replaceChildren("Copy link"), COPIED_NOTICE_MS);
  }
}
