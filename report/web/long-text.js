// Shows long material a portion at a time, so that no trial can stall the page.

import { html } from "./dom.js";
import { button } from "./widgets.js";
import { counted } from "./words.js";

const CHARACTERS_IN_A_PORTION = 20_000;

/**
 * Fills `holder` with the first portion of a sequence, and a button that adds the next. Each
 * portion is twice the last, so that the end of anything is a few presses away.
 * @param {HTMLElement} holder
 * @param {{ length: number, portion: number, noun: string }} size
 * @param {(start: number, end: number) => Node[]} build
 */
export function inPortions(holder, { length, portion, noun }, build) {
  let shown = 0;
  const more = button("", showMore, { class: "button more" });
  function showMore() {
    const end = Math.min(length, 2 * shown + portion);
    const added = new DocumentFragment();
    for (const node of build(shown, end)) added.append(node);
    more.before(added);
    shown = end;
    more.textContent = `Show more (${counted(length - shown, noun)} left)`;
    if (shown === length) more.remove();
  }
  holder.append(more);
  showMore();
  return holder;
}

/**
 * @param {string} text
 * @param {"code" | "speech"} className
 */
export function longText(text, className) {
  const size = { length: text.length, portion: CHARACTERS_IN_A_PORTION, noun: "character" };
  /** Moves a cut off the middle of a surrogate pair. @param {number} at */
  const whole = (at) => ((text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
  return inPortions(html("pre", className), size, (start, end) => [
    html("span", "", text.slice(whole(start), whole(end))),
  ]);
}
