// Keeps a report up with its run.

/** @import { Live, ReportPage } from "./types.js" */
import { html, redrawOnChange } from "./dom.js";
import { fetchJson, keepAsking } from "./poll.js";
import { runProgress, workerTable } from "./progress.js";
import { counted } from "./words.js";

const LEAST_REFRESH_PAUSE_MS = 5_000;
/** A large run's figures are dear to compute, so they may take a fifth of the time at most. */
const PAUSE_PER_EFFORT = 4;

/**
 * @param {HTMLElement} panel
 * @param {Live} live
 */
export function drawLivePanel(panel, live) {
  const { workers, hasEnded } = live;
  const summary = html(
    "summary",
    { "data-keep": "summary" },
    counted(workers.rows.length, "worker"),
  );
  const fold = { class: "workers", "data-keep": "workers" };
  redrawOnChange(panel, live, () => [
    runProgress(live, "Progress"),
    !hasEnded && html("details", fold, summary, workerTable(workers)),
  ]);
}

/**
 * Polls until the page shows the run's end.
 * @param {Live} start
 * @param {(live: Live) => void} onProgress
 * @param {(page: ReportPage) => void} onFigures
 */
export function followRun(start, onProgress, onFigures) {
  let shownVersion = start.version;
  let nextRefresh = 0;
  return keepAsking(async () => {
    let live = /** @type {Live} */ (await fetchJson("progress.json"));
    onProgress(live);
    if (live.version !== shownVersion) {
      const began = performance.now();
      if (began < nextRefresh && !live.hasEnded) return "going on";
      const page = /** @type {ReportPage} */ (await fetchJson("data.json"));
      onFigures(page);
      live = page.live ?? live;
      shownVersion = live.version;
      const now = performance.now();
      nextRefresh = now + Math.max(LEAST_REFRESH_PAUSE_MS, PAUSE_PER_EFFORT * (now - began));
    }
    return live.hasEnded ? "ended" : "going on";
  });
}
