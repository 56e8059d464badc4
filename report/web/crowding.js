// When a report has too many arms to set them side by side.

/** @import { ReportPage } from "./types.js" */

const MOST_ARMS_SIDE_BY_SIDE = 3;

/**
 * If so, each plot and table takes the page's whole width, and tables give each arm a row.
 * @param {ReportPage} page
 */
export function isCrowded({ arms }) {
  return arms.length > MOST_ARMS_SIDE_BY_SIDE;
}
