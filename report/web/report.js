// A run's report.

/** @import { Live, ReportPage } from "./types.js" */
import { onAddressChange, readAddress } from "./address.js";
import { html, redraw, redrawOnChange } from "./dom.js";
import { createFilterBar, filteredRows, readFilter } from "./filters.js";
import { leadingFindings, supportingFindings } from "./findings.js";
import { keepingScroll, mountFrame } from "./frame.js";
import { TaskGrid } from "./grid.js";
import { bindKeys, showKeyHelp } from "./keys.js";
import { drawLivePanel, followRun } from "./live.js";
import { tallyTrials } from "./tally.js";
import { TrialViewer } from "./viewer.js";
import { card, scriptedMark } from "./widgets.js";

/** The grid, its filters, and the viewer that its cells open. @param {ReportPage} firstPage */
function createExplorer(firstPage) {
  const filterBar = createFilterBar();
  const grid = new TaskGrid();
  const viewer = new TrialViewer((taskId, armId) => grid.reveal(taskId, armId));
  const marks = html("span", "badges");
  const element = card(
    ["Trials by task", marks],
    "Passes over graded trials. Open a cell to read its trials beside another arm's.",
    filterBar.element,
    grid.element,
    viewer.element,
  );
  let tally = tallyTrials(firstPage);
  let rows = tally.rows;
  /** What the grid was last drawn for. Moving about in the viewer leaves it as it is. */
  let gridChoices = "";

  function draw() {
    const filter = readFilter();
    const choices = JSON.stringify([filter, readAddress().get("page")]);
    if (choices !== gridChoices) {
      gridChoices = choices;
      rows = filteredRows(tally, filter);
      filterBar.draw(tally, filter);
      grid.draw(tally, rows, filter);
    }
    viewer.draw(tally, rows, filter);
  }

  /** @param {ReportPage} page */
  function show(page) {
    if (page !== tally.page) tally = tallyTrials(page);
    redraw(marks, scriptedMark(page.scripted));
    gridChoices = "";
    draw();
  }

  onAddressChange(draw);
  bindKeys(document.body, {
    "/": () => filterBar.search.focus(),
    g: () => grid.focus(),
    "?": showKeyHelp,
  });
  filterBar.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    grid.focus();
  });
  return { element, show };
}

/** @param {HTMLElement} root @param {ReportPage} firstPage */
export function mountReport(root, firstPage) {
  const livePanel = html("section", { class: "card", hidden: !firstPage.live });
  const leading = html("div", "stack");
  const explorer = createExplorer(firstPage);
  const supporting = html("div", "stack");
  const parts = [livePanel, leading, explorer.element, supporting];
  const drawHeading = mountFrame(root, firstPage, ...parts);

  /** @param {ReportPage} page */
  function show(page) {
    const { arms, conclusion, gates, setups, crossing, bySkill, whys } = page;
    const { notices, sections, notes, pinned, live } = page;
    drawHeading(page);
    if (live) drawLivePanel(livePanel, live);
    const leadingData = [arms, conclusion, gates, setups, crossing, bySkill, whys, notices];
    redrawOnChange(leading, leadingData, () => leadingFindings(page));
    redrawOnChange(supporting, [sections, notes, pinned, notices], () => supportingFindings(page));
    explorer.show(page);
  }

  show(firstPage);
  if (!firstPage.live || firstPage.live.hasEnded) return;
  const warning = followRun(
    firstPage.live,
    (/** @type {Live} */ live) => keepingScroll(parts, () => drawLivePanel(livePanel, live)),
    (page) => keepingScroll(parts, () => show(page)),
  );
  root.append(warning);
}
