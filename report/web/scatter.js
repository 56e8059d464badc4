// Pass rate against cost, with a table of the same figures.

/** @import { Axis } from "./axis.js" */
/** @import { Box } from "./labels.js" */
/** @import { Arm, Figure, ReportPage } from "./types.js" */
import { roundAxis } from "./axis.js";
import { html, legible, svg } from "./dom.js";
import { placeLabels } from "./labels.js";
import { card, clampedName, dataTable, noticeMarks } from "./widgets.js";

/**
 * @typedef {object} Measure What an arm spends.
 * @property {"cost" | "tokens"} field
 * @property {string} column
 * @property {string} axisTitle
 * @property {(ticks: number[]) => string[]} writeTicks
 */
/** @typedef {{ arm: Arm, key: string, rate: Figure, spend: Figure }} Point */

const PLOT_INSET = { left: 40, right: 22, top: 12, bottom: 42 };
/** How many steps away from its point a key may go to find room. */
const KEY_REACH = 16;

/** @type {Measure[]} In order of preference. */
const MEASURES = [
  {
    field: "cost",
    column: "Cost",
    axisTitle: "Mean cost of a trial",
    writeTicks(ticks) {
      const step = (ticks[1] ?? 0).toLocaleString("en-US", { maximumSignificantDigits: 2 });
      const decimals = step.split(".")[1]?.length;
      const shown = decimals ? Math.max(decimals, 2) : 0;
      return ticks.map((tick) => (tick ? `$${tick.toFixed(shown)}` : "$0"));
    },
  },
  {
    field: "tokens",
    column: "Tokens",
    axisTitle: "Mean tokens in a trial",
    writeTicks: (ticks) =>
      ticks.map((tick) =>
        tick.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 4 }),
      ),
  },
];

/**
 * @param {Box} area
 * @param {Axis} axis
 * @param {Measure} measure
 */
function scatterAxes({ left, top, width, height }, axis, measure) {
  const bottom = top + height;
  const rates = [0, 25, 50, 75, 100].flatMap((percent) => {
    const y = bottom - (height * percent) / 100;
    return [
      svg("line", { class: percent ? "rule" : "zero", x1: left, x2: left + width, y1: y, y2: y }),
      svg("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, `${percent}%`),
    ];
  });
  const texts = measure.writeTicks(axis.ticks);
  const spends = axis.ticks.flatMap((tick, index) => {
    const x = left + width * axis.share(tick);
    return [
      svg("line", { class: "zero", x1: x, x2: x, y1: bottom, y2: bottom + 4 }),
      svg("text", { x, y: bottom + 18, "text-anchor": "middle" }, texts[index]),
    ];
  });
  const middle = { x: left + width / 2, y: bottom + 37, "text-anchor": "middle" };
  return svg("g", "ticks", ...rates, ...spends, svg("text", middle, measure.axisTitle));
}

/**
 * Names the points if every name fits beside its own, and otherwise gives them the table's keys.
 * @param {(Point & { x: number, y: number, bar: Box })[]} points
 * @param {Box} bounds
 * @param {HTMLElement} holder
 */
function scatterLabels(points, bounds, holder) {
  const ruler = document.createElement("canvas").getContext("2d");
  if (!ruler) return [];
  const { fontWeight, fontSize, fontFamily } = getComputedStyle(holder);
  ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
  /** @param {(point: Point) => string} textOf @param {number} rings */
  const attempt = (textOf, rings) => {
    const anchors = points.map((point) => {
      const text = legible(textOf(point));
      return { ...point, text, labelWidth: ruler.measureText(text).width + 4 };
    });
    const boxes = placeLabels(anchors, bounds, rings);
    return anchors.map((anchor, index) => ({ ...anchor, box: boxes[index] }));
  };
  const named = attempt((point) => point.arm.id, 1);
  const namesFit = named.every((label) => label.box);
  holder.classList.toggle("named", namesFit);
  const labels = namesFit ? named : attempt((point) => point.key, KEY_REACH);
  return labels.flatMap(({ x, y, text, box }) => {
    if (!box) return [];
    const x2 = Math.min(Math.max(x, box.left), box.left + box.width);
    const y2 = Math.min(Math.max(y, box.top), box.top + box.height);
    return [
      svg("line", { class: "leader", x1: x, y1: y, x2, y2 }),
      svg("text", { class: "point-label", x: box.left + 2, y: box.top + 12 }, text),
    ];
  });
}

/**
 * @param {Point[]} points
 * @param {Measure} measure
 * @param {HTMLElement} holder
 */
function scatterDrawing(points, measure, holder) {
  const { clientWidth, clientHeight } = holder;
  const { left, right, top, bottom } = PLOT_INSET;
  const area = {
    left,
    top,
    width: clientWidth - left - right,
    height: clientHeight - top - bottom,
  };
  const dearest = Math.max(...points.map((point) => point.spend.value));
  const axis = roundAxis(0, dearest * 1.05, area.width < 340 ? 3 : 5);
  /** @param {number} rate */
  const heightOf = (rate) => top + area.height * (1 - rate);
  const placed = points.map((point) => {
    const { value, lo, hi } = point.rate;
    const x = left + area.width * axis.share(point.spend.value);
    const barTop = heightOf(hi ?? value);
    const bar = { left: x - 3, top: barTop, width: 6, height: heightOf(lo ?? value) - barTop };
    return { ...point, x, y: heightOf(value), bar };
  });
  const ranges = placed.map(({ arm, bar }) => {
    const d = `M${bar.left} ${bar.top}h6m-3 0v${bar.height}m-3 0h6`;
    return svg("path", { class: `range ${armTone(arm)}`, d });
  });
  const dots = placed.map(({ arm, rate, spend, x, y }) =>
    svg(
      "circle",
      { class: `estimate ${armTone(arm)}`, cx: x, cy: y, r: 5 },
      svg("title", "", `${arm.id}: ${rate.text}, ${spend.text}`),
    ),
  );
  const bounds = { left, top: 0, width: clientWidth - left, height: top + area.height };
  return svg(
    "svg",
    {
      viewBox: `0 0 ${clientWidth} ${clientHeight}`,
      role: "img",
      "aria-label": "A plot of the table that follows",
    },
    scatterAxes(area, axis, measure),
    ...ranges,
    ...scatterLabels(placed, bounds, holder),
    ...dots,
  );
}

/** @param {Arm} arm */
function armTone(arm) {
  return arm.isBaseline ? "baseline" : (arm.verdict ?? "");
}

/** @param {Arm[]} arms @param {Measure} measure */
function scatterFigure(arms, measure) {
  const points = arms.flatMap((arm, index) => {
    const [rate, spend] = [arm.passRate, arm[measure.field]];
    return rate && spend ? [{ arm, key: String(index + 1), rate, spend }] : [];
  });
  const holder = html("div", "scatter");
  // Labels are placed in pixels, so each width needs its own drawing.
  const observer = new ResizeObserver(() => {
    if (!holder.isConnected) observer.disconnect();
    else if (holder.clientWidth) holder.replaceChildren(scatterDrawing(points, measure, holder));
  });
  observer.observe(holder);
  return holder;
}

/**
 * Null until an arm has a pass rate.
 * @param {ReportPage} page
 */
export function costPlot(page) {
  const { arms } = page;
  const rated = arms.filter((arm) => arm.passRate);
  if (rated.length === 0) return null;
  const measure = MEASURES.find(({ field }) => rated.some((arm) => arm[field]?.value));
  const isWhole = !measure || arms.every((arm) => arm.passRate && arm[measure.field]);
  const leftOut = isWhole ? "" : " An arm that lacks a figure is not drawn.";
  const header = ["Arm", "Pass rate", ...(measure ? [measure.column] : [])];
  const rows = arms.map((arm, index) => [
    html(
      "span",
      "keyed",
      measure && html("span", `key ${armTone(arm)}`, String(index + 1)),
      clampedName(arm.id),
    ),
    arm.passRate?.text ?? "–",
    ...(measure ? [arm[measure.field]?.text ?? "–"] : []),
  ]);
  return card(
    [
      measure ? `Pass rate against ${measure.field}` : "Pass rate",
      ...noticeMarks(page, ["provisional", "incomplete", "notional"]),
    ],
    measure
      ? `Bars are 95% intervals. Higher and further left is better.${leftOut}`
      : "No cost or tokens were recorded to plot it against.",
    html(
      "div",
      "cost-plot",
      measure && scatterFigure(arms, measure),
      dataTable("Pass rate by arm", { header, rows }, "figures"),
    ),
  );
}
