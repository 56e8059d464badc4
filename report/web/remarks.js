// What is said of an arm besides its finding: caveats, which are always shown, and other remarks.

/** @import { Arm, ReportPage } from "./types.js" */
import { html } from "./dom.js";
import { withWholeIntervals } from "./widgets.js";

/** The arms that have a finding, or a reason for having none. @param {ReportPage} page */
export function judgedArms({ arms }) {
  return arms.filter((arm) => arm.headline);
}

/** The caveats that every one of these arms has. @param {Arm[]} arms */
export function sharedCaveats(arms) {
  const ofFirst = arms[0]?.caveats ?? [];
  return ofFirst.filter((caveat) => arms.every((arm) => arm.caveats.includes(caveat)));
}

/** @param {string} text */
export function caveatBadge(text = "caveat") {
  return html("span", "badge toned flagged", text);
}

/** @param {string[]} caveats */
export function caveatList(caveats) {
  const items = caveats.map((caveat) => html("li", "", caveatBadge(), caveat));
  return items.length > 0 && html("ul", "caveats", ...items);
}

/** The remarks that are not caveats. @param {Arm} arm */
export function plainRemarks({ remarks, caveats }) {
  const text = remarks.filter((remark) => !caveats.includes(remark)).join(" ");
  return text && html("p", "remarks", ...withWholeIntervals(text));
}
