// One trial's evidence, as the viewer's sections.

/** @import { Child } from "./dom.js" */
/** @import { Evidence, Grade, Question, Trial } from "./types.js" */
import { diffView } from "./diff.js";
import { html } from "./dom.js";
import { longText } from "./long-text.js";
import { speech, transcriptView } from "./transcript.js";
import { factList, lazyFold } from "./widgets.js";

export const TRIAL_SECTIONS = ["Summary", "Graders", "Transcript", "Diff", "Tests", "Judge"];

/** @param {string} title @param {string[]} names */
function nameList(title, names) {
  if (names.length === 0) return [];
  const items = names.map((name) => html("li", "", html("code", "", name)));
  return [html("h4", "", title), html("ul", "names", ...items)];
}

/** @param {Grade} grade */
function gradeLine({ name, pass, scored, group, evidence }) {
  const status = pass ? "passed" : "failed";
  return html(
    "div",
    "grade",
    html("span", { class: `mark ${status}`, role: "img", "aria-label": status }),
    html("p", "", html("strong", "", name), html("small", "", group, !scored && ", not scored")),
    evidence && longText(evidence, "speech"),
  );
}

/** @param {Question} question */
function judgeQuestion({ grader, instructions, votes, decision }) {
  return html(
    "div",
    "question",
    html("p", "", html("strong", "", grader), html("span", "badge", decision)),
    html("ol", "", ...votes.map((vote) => html("li", "", longText(vote, "speech")))),
    lazyFold({}, ["What the judge was asked"], () => [longText(instructions, "code")]),
  );
}

/** @param {Evidence} evidence @param {() => boolean} isExpanded */
function transcriptParts({ steps, rawTranscript, finalMessage }, isExpanded) {
  const last = steps.findLast((step) => step.kind === "agent");
  const isTold = last?.kind === "agent" && last.text.includes(finalMessage.trim());
  return [
    steps.length > 0 && transcriptView(steps, isExpanded),
    rawTranscript && longText(rawTranscript, "code"),
    finalMessage && !isTold && speech("agent", finalMessage),
  ];
}

/**
 * Every section is there even if it is empty, so that two trials line up.
 * @param {Trial} trial
 * @param {Evidence} evidence
 * @param {() => boolean} isExpanded
 */
export function trialSections({ flags }, evidence, isExpanded) {
  const { facts, error, graders, failedTests, tamperedFiles, diff, testOutput, judge } = evidence;
  const flagBadges = flags.map((flag) => html("span", "badge toned flagged", flag));
  /** @type {[content: Child[], otherwise: string][]} In the order of `TRIAL_SECTIONS`. */
  const sections = [
    [
      [
        flags.length > 0 && html("p", "badges", ...flagBadges),
        error && html("div", "problem", longText(error, "speech")),
        facts.length > 0 && factList(facts, "trial-facts"),
        ...nameList("Tampered files", tamperedFiles),
      ],
      "Nothing more was recorded.",
    ],
    [graders.map(gradeLine), "No grades were recorded."],
    [transcriptParts(evidence, isExpanded), "No transcript was kept."],
    [[diff && diffView(diff)], "No changes were recorded."],
    [
      [...nameList("Failed tests", failedTests), testOutput && longText(testOutput, "code")],
      "No test output was kept.",
    ],
    [judge.map(judgeQuestion), "No votes were recorded."],
  ];
  return sections.map(([content, otherwise], index) =>
    html(
      "section",
      "",
      html("h3", "", TRIAL_SECTIONS[index]),
      ...(content.some(Boolean) ? content : [html("p", "quiet", otherwise)]),
    ),
  );
}
