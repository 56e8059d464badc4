// Draws whichever page the document holds.

/** @import { Page } from "./types.js" */
import { mountCluster } from "./cluster.js";
import { mountDossier } from "./dossier.js";
import { bindKeys } from "./keys.js";
import { mountLeaderboard } from "./leaderboard.js";
import { mountReport } from "./report.js";
import { restoreTheme, toggleTheme } from "./theme.js";

function main() {
  const root = /** @type {HTMLElement} */ (document.getElementById("app"));
  /** @type {Page} */
  const page = JSON.parse(document.getElementById("page")?.textContent ?? "");
  restoreTheme();
  bindKeys(document.body, { t: toggleTheme });
  if (page.kind === "report") mountReport(root, page);
  else if (page.kind === "cluster") mountCluster(root, page);
  else if (page.kind === "dossier") mountDossier(root, page);
  else mountLeaderboard(root, page);
}

main();
