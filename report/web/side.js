// One side of the viewer: the menus that pick a trial, and that trial's evidence.

/** @import { SIDE_NAMES, Side } from "./selection.js" */
/** @import { ReportPage, Trial } from "./types.js" */
/** @import { Option } from "./widgets.js" */
import { amend } from "./address.js";
import { describeTrial } from "./cell.js";
import { html, redraw, redrawOnChange } from "./dom.js";
import { loadEvidence, messageOf } from "./evidence.js";
import { trialSections } from "./trial.js";
import { button, emptyNote, menu } from "./widgets.js";

/** A menu of thousands takes seconds to build, so it has this many on each side of the chosen. */
const MENU_REACH = 200;

export class ViewerSide {
  picker = html("div", "picker");
  pane = html("article", "pane");
  #names;
  #isExpanded;
  /** What the pane shows or is loading. Evidence that arrives for anything else is dropped. */
  #subject = "";

  /**
   * @param {(typeof SIDE_NAMES)[number]} names
   * @param {() => boolean} isExpanded
   */
  constructor(names, isExpanded) {
    this.#names = names;
    this.#isExpanded = isExpanded;
  }

  /**
   * @param {ReportPage} page
   * @param {string} taskId
   * @param {Side} side
   */
  draw(page, taskId, side) {
    this.#drawPicker(page, side);
    const { armId, number, trial } = side;
    const subject = JSON.stringify([taskId, armId, number, trial?.evidence]);
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.pane.setAttribute("aria-label", `${armId}, trial ${number}`);
    if (trial) {
      this.#showEvidence(page, trial);
    } else {
      const yet = page.live && !page.live.hasEnded ? " yet" : "";
      redraw(
        this.pane,
        emptyNote(`This run has no trial ${number} of ${armId} on this task${yet}.`),
      );
    }
  }

  /** Frees what the pane holds, and has the next `draw` load it afresh. */
  clear() {
    this.#subject = "";
    redraw(this.pane);
  }

  /** @param {ReportPage} page @param {Side} side */
  #drawPicker(page, { armId, number, trials, trial }) {
    const names = this.#names;
    /** @type {Option[]} */
    const arms = page.arms.map(({ id, isBaseline }) => [id, isBaseline ? `${id} (baseline)` : id]);
    const place = trial ? trials.indexOf(trial) : 0;
    const nearby = trials.slice(Math.max(0, place - MENU_REACH), place + MENU_REACH + 1);
    /** @type {Option[]} */
    const numbers = nearby.map((each) => [String(each.number), describeTrial(each)]);
    redrawOnChange(this.picker, [arms, numbers, armId, number], () => [
      menu("Arm", arms, armId, (id) => amend({ [names.arm]: id, [names.number]: null })),
      menu("Trial", numbers, number, (chosen) => amend({ [names.number]: chosen })),
      trial && html("span", `badge toned ${trial.status}`, trial.status),
    ]);
  }

  /** @param {ReportPage} page @param {Trial} trial */
  async #showEvidence(page, trial) {
    const subject = this.#subject;
    redraw(this.pane, html("p", "empty loading", "Loading…"));
    const content = await loadEvidence(page, trial).then(
      (evidence) => trialSections(trial, evidence, this.#isExpanded),
      (error) => {
        const retry = button("Try again", () => this.#showEvidence(page, trial));
        const message = html("p", "", messageOf(error));
        return [html("div", { class: "problem", role: "alert" }, message, retry)];
      },
    );
    if (subject === this.#subject) redraw(this.pane, ...content);
  }
}
