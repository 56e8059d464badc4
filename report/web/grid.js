// The task × arm grid, a page at a time.

/** @import { Filter } from "./filters.js" */
/** @import { Cell, Row, Tally } from "./tally.js" */
/** @import { Arm, Task } from "./types.js" */
import { amend, readAddress } from "./address.js";
import { cellContent, markLegend } from "./cell.js";
import { isCrowded } from "./crowding.js";
import { html, redraw } from "./dom.js";
import { NO_FILTER, trialMatches } from "./filters.js";
import { bindKeys } from "./keys.js";
import { openTrial } from "./selection.js";
import { button, clampedName, emptyNote, scroller } from "./widgets.js";
import { counted, grouped } from "./words.js";

const TASKS_ON_A_PAGE = 50;

/** @param {Arm} arm */
function armHeading({ id, isBaseline }) {
  return html(
    "th",
    { scope: "col" },
    clampedName(id),
    isBaseline && html("small", "", " baseline"),
  );
}

/** @param {Task} task */
function taskHeading({ id, flag, tags }) {
  const title = flag === "saturated" ? "Every trial passed" : "No trial passed";
  return html(
    "th",
    { scope: "row" },
    clampedName(id),
    flag && html("span", { class: "badge", title }, flag),
    tags.length > 0 && html("small", "tags", tags.join(", ")),
  );
}

/**
 * Opens the trial whose mark was pressed, or else the cell's first that passes the filter.
 * @param {Task} task
 * @param {Cell} cell
 * @param {Filter} filter
 * @param {EventTarget | null} pressed
 */
function openCell(task, { arm, trials }, filter, pressed) {
  const marked = pressed instanceof HTMLElement ? pressed.dataset.trial : undefined;
  const first = trials.find((trial) => trialMatches(filter, task, trial)) ?? trials[0];
  if (first) openTrial(task.id, arm.id, marked ?? String(first.number));
}

/** @param {number} index From 0. */
function turnToPage(index) {
  amend({ page: index > 0 ? String(index + 1) : null });
}

/** @param {number} value @param {number} count */
function clampIndex(value, count) {
  return Math.max(0, Math.min(value, count - 1));
}

export class TaskGrid {
  #table = html("div");
  #count = html("span", { role: "status" });
  #pager = html("span", "pager");
  element = html(
    "div",
    "",
    this.#table,
    html("div", "grid-foot", markLegend(), html("span", "paging", this.#count, this.#pager)),
  );
  /** @type {Row[]} Those that pass the filter, on every page. */
  #rows = [];
  /** @type {HTMLButtonElement[][]} */
  #buttons = [];
  #pageIndex = 0;
  /** The one cell that Tab reaches. */
  #cursor = { row: 0, column: 0 };

  constructor() {
    /** @param {number} down @param {number} across */
    const step = (down, across) => () =>
      this.#focusAt(this.#cursor.row + down, this.#cursor.column + across);
    /** @param {number} pages */
    const turn = (pages) => () => {
      this.#turnBy(pages);
      this.focus();
    };
    bindKeys(this.#table, {
      ArrowUp: step(-1, 0),
      ArrowDown: step(1, 0),
      ArrowLeft: step(0, -1),
      ArrowRight: step(0, 1),
      Home: step(-TASKS_ON_A_PAGE, 0),
      End: step(TASKS_ON_A_PAGE, 0),
      PageUp: turn(-1),
      PageDown: turn(1),
    });
  }

  /**
   * @param {Tally} tally
   * @param {Row[]} rows
   * @param {Filter} filter
   */
  draw(tally, rows, filter) {
    this.#rows = rows;
    const asked = Number.parseInt(readAddress().get("page") ?? "", 10) || 1;
    this.#pageIndex = clampIndex(asked - 1, this.#pageCount());
    const first = this.#pageIndex * TASKS_ON_A_PAGE;
    const shown = rows.slice(first, first + TASKS_ON_A_PAGE);
    this.#buttons = shown.map(({ task, cells }, row) =>
      cells.map((cell, column) => this.#cellButton(task, cell, filter, { row, column })),
    );
    this.#moveCursor(this.#cursor.row, this.#cursor.column);
    redraw(this.#table, shown.length > 0 ? this.#gridOf(tally, shown) : this.#nothingShown(tally));
    this.#drawPaging(tally.rows.length, first, shown.length);
  }

  focus() {
    this.#focusAt(this.#cursor.row, this.#cursor.column);
  }

  /**
   * Focuses a cell, on whichever page it is.
   * @param {string} taskId
   * @param {string} armId
   */
  reveal(taskId, armId) {
    const index = this.#rows.findIndex((row) => row.task.id === taskId);
    const column = this.#rows[index]?.cells.findIndex((cell) => cell.arm.id === armId);
    if (column === undefined) return;
    const pageIndex = Math.floor(index / TASKS_ON_A_PAGE);
    if (pageIndex !== this.#pageIndex) turnToPage(pageIndex);
    this.#focusAt(index % TASKS_ON_A_PAGE, column);
  }

  #pageCount() {
    return Math.ceil(this.#rows.length / TASKS_ON_A_PAGE);
  }

  /** @param {number} pages */
  #turnBy(pages) {
    turnToPage(clampIndex(this.#pageIndex + pages, this.#pageCount()));
  }

  /** @param {number} toRow @param {number} toColumn */
  #moveCursor(toRow, toColumn) {
    this.#buttons[this.#cursor.row]?.[this.#cursor.column]?.setAttribute("tabindex", "-1");
    const row = clampIndex(toRow, this.#buttons.length);
    const column = clampIndex(toColumn, this.#buttons[row]?.length ?? 0);
    this.#cursor = { row, column };
    const target = this.#buttons[row]?.[column];
    target?.setAttribute("tabindex", "0");
    return target;
  }

  /** @param {number} row @param {number} column */
  #focusAt(row, column) {
    this.#moveCursor(row, column)?.focus();
  }

  /**
   * @param {Task} task
   * @param {Cell} cell
   * @param {Filter} filter
   * @param {{ row: number, column: number }} place
   */
  #cellButton(task, cell, filter, { row, column }) {
    const { content, spoken } = cellContent(task, cell, filter);
    const attributes = {
      type: "button",
      class: "cell",
      tabindex: -1,
      "aria-label": spoken,
      "aria-disabled": cell.trials.length === 0 && "true",
      "data-keep": JSON.stringify([task.id, cell.arm.id]),
    };
    const element = html("button", attributes, ...content);
    if (cell.graded) element.style.setProperty("--rate", String(cell.passed / cell.graded));
    element.addEventListener("focus", () => this.#moveCursor(row, column));
    element.addEventListener("click", (event) => openCell(task, cell, filter, event.target));
    return element;
  }

  /** @param {Tally} tally @param {Row[]} shown */
  #gridOf({ page }, shown) {
    const { arms } = page;
    const lines = shown.map(({ task }, row) => {
      const cells = (this.#buttons[row] ?? []).map((element) => html("td", "", element));
      return html("tr", "", taskHeading(task), ...cells);
    });
    const headings = html("tr", "", html("th", { scope: "col" }, "Task"), ...arms.map(armHeading));
    const table = html(
      "table",
      {
        class: isCrowded(page) ? "grid crowded" : "grid",
        role: "grid",
        "aria-label": "Passes by task and arm",
      },
      html("thead", "", headings),
      html("tbody", "", ...lines),
    );
    table.style.setProperty("--arms", String(arms.length));
    return scroller("Tasks", table);
  }

  /** @param {Tally} tally */
  #nothingShown(tally) {
    if (tally.rows.length === 0) return emptyNote("There are no trials to show.");
    const clear = button("Clear the filters", () => amend(NO_FILTER), { "data-keep": "clear" });
    return emptyNote("No task passes these filters. ", clear);
  }

  /**
   * @param {number} all
   * @param {number} first
   * @param {number} shown
   */
  #drawPaging(all, first, shown) {
    const matching = this.#rows.length;
    const isPaged = matching > shown;
    const range = isPaged ? `${grouped(first + 1)}–${grouped(first + shown)} of ` : "";
    const tasks = counted(matching, matching < all ? "matching task" : "task");
    const text = `${range}${tasks}${matching < all ? ` (${grouped(all)} in all)` : ""}`;
    if (this.#count.textContent !== text) this.#count.textContent = text;
    /** @param {string} label @param {number} pages @param {boolean} isAtEnd */
    const turner = (label, pages, isAtEnd) =>
      button(label, () => this.#turnBy(pages), {
        "data-keep": label,
        "aria-disabled": isAtEnd && "true",
      });
    redraw(
      this.#pager,
      isPaged && turner("Previous", -1, first === 0),
      isPaged && turner("Next", 1, first + shown === matching),
    );
  }
}
