// A coordinator's front page.

/** @import { ClusterPage } from "./types.js" */
import { html, redrawOnChange } from "./dom.js";
import { mountFrame } from "./frame.js";
import { fetchJson, keepAsking } from "./poll.js";
import { runProgress, workerTable } from "./progress.js";
import { card, emptyNote } from "./widgets.js";

/** @param {HTMLElement} root @param {ClusterPage} firstPage */
export function mountCluster(root, firstPage) {
  const runList = html("section", { class: "card runs", "aria-label": "Runs" });
  const workerList = html("div");
  const drawHeading = mountFrame(root, firstPage, runList, card(["Workers"], null, workerList));

  /** @param {ClusterPage} page */
  function show(page) {
    const { runs, workers } = page;
    drawHeading(page);
    redrawOnChange(runList, runs, () => [
      runs.length === 0 && emptyNote("No run has been started here."),
      ...runs.map((run) =>
        runProgress(run, html("a", { href: run.href, "data-keep": run.id }, run.id)),
      ),
    ]);
    redrawOnChange(workerList, workers, () => [workerTable(workers)]);
  }

  show(firstPage);
  const warning = keepAsking(async () => {
    show(/** @type {ClusterPage} */ (await fetchJson("data.json")));
    return "going on";
  });
  root.append(warning);
}
