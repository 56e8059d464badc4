// Pass rate against cost, with a table of the same figures.

/** @import { Axis } from "./axis.js" */
/** @import { Box } from "./labels.js" */
/** @import { Arm, Figure, ReportPage } from "./types.js" */
import { roundAxis } from "./axis.js";
import { isCrowded } from "./crowding.js";
import { html, legible, svg } from "./dom.js";
import { placeLabels } from "./labels.js";
import { armTone, card, clampedName, dataTable, noticeMarks } from "./widgets.js";

/**
 * @typedef {object} Measure What an arm spends.
 * @property {"cost" | "tokens"} field
 * @property {string} column
 * @property {string} axisTitle
 * @property {(ticks: number[]) => string[]} writeTicks
 */
/** @typedef {{ arm: Arm, key: string, rate: Figure, spend: Figure }} Point */
/**
 * @typedef {Point & { x: number, y: number, bars: [rate: Box] | [rate: Box, spend: Box] }} PlacedPoint
 */

const PLOT_INSET = { left: 40, right: 22, top: 12, bottom: 42 };
/** The width of the stroke that ends an interval. */
const BAR_CAP = 6;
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
 * @param {Point} point
 * @param {Box} area
 * @param {Axis} axis
 * @returns {PlacedPoint}
 */
function placePoint(point, area, axis) {
  const { rate, spend } = point;
  /** @param {number} amount */
  const xOf = (amount) => area.left + area.width * axis.share(Math.max(amount, 0));
  /** @param {number} fraction */
  const yOf = (fraction) => area.top + area.height * (1 - fraction);
  const x = xOf(spend.value);
  const y = yOf(rate.value);
  const top = yOf(rate.hi ?? rate.value);
  const height = yOf(rate.lo ?? rate.value) - top;
  /** @type {PlacedPoint["bars"]} */
  const bars = [{ left: x - BAR_CAP / 2, top, width: BAR_CAP, height }];
  if (spend.lo !== null && spend.hi !== null) {
    const left = xOf(spend.lo);
    bars.push({ left, top: y - BAR_CAP / 2, width: xOf(spend.hi) - left, height: BAR_CAP });
  }
  return { ...point, x, y, bars };
}

/** @param {PlacedPoint} point */
function intervalBars({ arm, bars: [rate, spend] }) {
  const half = BAR_CAP / 2;
  const upright = `h${BAR_CAP}m${-half} 0v${rate.height}m${-half} 0h${BAR_CAP}`;
  const paths = [
    svg("path", {
      class: `range of-rate ${armTone(arm)}`,
      d: `M${rate.left} ${rate.top}${upright}`,
    }),
  ];
  if (spend) {
    const level = `v${BAR_CAP}m0 ${-half}h${spend.width}m0 ${-half}v${BAR_CAP}`;
    const d = `M${spend.left} ${spend.top}${level}`;
    paths.push(svg("path", { class: `range of-spend ${armTone(arm)}`, d }));
  }
  return paths;
}

/**
 * Names the points if every name fits beside its own, and otherwise gives them the table's keys.
 * @param {PlacedPoint[]} points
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
  const dearest = Math.max(...points.map(({ spend }) => spend.hi ?? spend.value));
  const axis = roundAxis(0, dearest * 1.05, area.width < 340 ? 4 : 6);
  const placed = points.map((point) => placePoint(point, area, axis));
  const ranges = placed.flatMap(intervalBars);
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

/** What the points' colours mean. @param {Arm[]} arms */
function toneLegend(arms) {
  const entries = ["baseline", "adopt", "undecided", "drop"]
    .filter((tone) => arms.some((arm) => armTone(arm) === tone))
    .map((tone) => html("li", "", html("span", `swatch ${tone}`), tone));
  return html("ul", "legend caption", ...entries);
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
    measure && isCrowded(page) && toneLegend(rated),
    html(
      "div",
      "cost-plot",
      measure && scatterFigure(arms, measure),
      dataTable("Pass rate by arm", { header, rows }, "figures"),
    ),
  );
}
