// What a report says first: its decision, and the gates that it was held to.

/** @import { Arm, Gate, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { caveatBadge, caveatList, judgedArms, plainRemarks, sharedCaveats } from "./remarks.js";
import { card, decisionBadge, scriptedMark, verdictBadge, withWholeIntervals } from "./widgets.js";
import { counted } from "./words.js";

/** The first sentence is set larger than the rest. @param {string} conclusion */
function conclusionText(conclusion) {
  const end = conclusion.search(/(?<=\.) \p{Lu}|$/u);
  return html(
    "p",
    "conclusion",
    html("strong", "", ...withWholeIntervals(conclusion.slice(0, end))),
    ...withWholeIntervals(conclusion.slice(end)),
  );
}

/** @param {Arm} arm */
function soleFinding(arm) {
  const headline = html("p", "headline", ...withWholeIntervals(arm.headline ?? ""));
  return [headline, caveatList(arm.caveats), plainRemarks(arm)];
}

/** Says that the list of arms has caveats, so that the decision is not read alone. @param {Arm[]} arms */
function caveatsBelow(arms) {
  const shared = sharedCaveats(arms);
  const count = arms.filter((arm) => arm.caveats.length > shared.length).length;
  return count > 0 && caveatBadge(`caveats on ${counted(count, "arm")} below`);
}

/**
 * The conclusion, with the finding of a run's only arm. Null if there is neither.
 * @param {ReportPage} page
 */
export function decisionCard(page) {
  const { conclusion, decision, gates, scripted } = page;
  const arms = judgedArms(page);
  const sole = arms.length === 1 ? arms[0] : undefined;
  if (!conclusion && !sole) return null;
  const failedGates = gates.filter((gate) => !gate.pass).length;
  const badges = html(
    "p",
    "badges",
    decision && decisionBadge(decision),
    sole?.verdict && verdictBadge(sole.verdict),
    sole?.costVerdict !== "inconclusive" && sole?.costVerdict && verdictBadge(sole.costVerdict),
    failedGates > 0 && html("span", "badge toned failed", `${counted(failedGates, "gate")} failed`),
    caveatsBelow(arms),
    scriptedMark(scripted),
  );
  const tone = sole?.verdict === "invalid" ? "invalid" : (decision ?? sole?.verdict ?? "");
  const statement = html(
    "div",
    `verdict ${tone}`,
    badges,
    conclusion && conclusionText(conclusion),
    ...(sole ? soleFinding(sole) : [caveatList(sharedCaveats(arms))]),
  );
  return html("section", { class: "card verdicts", "aria-label": "Decision" }, statement);
}

/** @param {Gate} gate */
function gateItem({ name, pass, message }) {
  const status = pass ? "passed" : "failed";
  return html(
    "li",
    "",
    html("span", `badge toned ${status}`, status),
    html("span", "", html("code", "", name), " ", ...withWholeIntervals(message)),
  );
}

/** Those that failed come first. Null if there are none. @param {Gate[]} gates */
export function gatesCard(gates) {
  if (gates.length === 0) return null;
  const ordered = gates.toSorted((one, other) => Number(one.pass) - Number(other.pass));
  return card(["Gates"], null, html("ul", "gates", ...ordered.map(gateItem)));
}
