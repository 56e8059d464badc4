// A transcript, with its tool calls folded.

/** @import { Step } from "./types.js" */
import { html } from "./dom.js";
import { inPortions, longText } from "./long-text.js";
import { lazyFold } from "./widgets.js";

const STEPS_IN_A_PORTION = 150;

/**
 * @param {Extract<Step, { kind: "tool" }>} call
 * @param {boolean} open
 */
function toolCall({ name, summary, input, output, succeeded }, open) {
  const trouble = succeeded === null ? "never returned" : !succeeded && "error";
  return lazyFold(
    { class: "tool", open },
    [
      html("strong", "", name),
      html("code", "", summary),
      trouble && html("span", "badge toned failed", trouble),
    ],
    () => [
      html("h4", "", "Input"),
      longText(input, "code"),
      html("h4", "", "Output"),
      output ? longText(output, "code") : html("p", "quiet", "Nothing."),
    ],
  );
}

/**
 * @param {"user" | "agent"} speaker
 * @param {string} text
 */
export function speech(speaker, text) {
  return html("div", `turn ${speaker}`, html("h4", "", speaker), longText(text, "speech"));
}

/**
 * @param {Step[]} steps
 * @param {() => boolean} isExpanded Whether tool calls that are drawn now start open.
 */
export function transcriptView(steps, isExpanded) {
  const size = { length: steps.length, portion: STEPS_IN_A_PORTION, noun: "step" };
  return inPortions(html("div", "transcript"), size, (start, end) =>
    steps.slice(start, end).map((step) => {
      if (step.kind === "tool") return toolCall(step, isExpanded());
      return step.kind === "gap" ? html("p", "gap", step.text) : speech(step.kind, step.text);
    }),
  );
}
