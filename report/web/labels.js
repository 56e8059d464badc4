// Finds room for the labels of points, so that none covers another or leaves the plot.

/** @typedef {{ left: number, top: number, width: number, height: number }} Box */
/** @typedef {{ x: number, y: number, bar: Box, labelWidth: number }} Anchor A point, and its interval. */

const LABEL_HEIGHT = 16;
const POINT_CLEARANCE = 7;
const RING_SPACING = 12;

/** Beside a point first, since its interval runs up and down. */
const LABEL_DIRECTIONS = /** @type {const} */ ([
  [1, 0],
  [-1, 0],
  [1, -1],
  [-1, -1],
  [1, 1],
  [-1, 1],
  [0, -1],
  [0, 1],
]);

/** @param {Box} one @param {Box} other */
function boxesOverlap(one, other) {
  return (
    one.left < other.left + other.width &&
    other.left < one.left + one.width &&
    one.top < other.top + other.height &&
    other.top < one.top + one.height
  );
}

/** @param {Box} outer @param {Box} inner */
function boxHolds(outer, inner) {
  return (
    inner.left >= outer.left &&
    inner.top >= outer.top &&
    inner.left + inner.width <= outer.left + outer.width &&
    inner.top + inner.height <= outer.top + outer.height
  );
}

/**
 * The places for a label, the nearest first.
 * @param {Anchor} anchor
 * @param {number} rings
 * @returns {Box[]}
 */
function placesAround({ x, y, labelWidth }, rings) {
  return Array.from({ length: rings }).flatMap((_, ring) => {
    const gap = POINT_CLEARANCE + 1 + ring * RING_SPACING;
    return LABEL_DIRECTIONS.map(([across, down]) => ({
      left: x - labelWidth / 2 + across * (gap + labelWidth / 2),
      top: y - LABEL_HEIGHT / 2 + down * (gap + LABEL_HEIGHT / 2),
      width: labelWidth,
      height: LABEL_HEIGHT,
    }));
  });
}

/**
 * A box for each anchor's label, or undefined where there is no room within `rings` steps of it.
 * @param {Anchor[]} anchors
 * @param {Box} bounds
 * @param {number} rings
 */
export function placeLabels(anchors, bounds, rings) {
  const size = 2 * POINT_CLEARANCE;
  /** @type {Box[]} */
  const taken = anchors.map(({ x, y }) => ({
    left: x - POINT_CLEARANCE,
    top: y - POINT_CLEARANCE,
    width: size,
    height: size,
  }));
  taken.push(...anchors.map((anchor) => anchor.bar));
  return anchors.map((anchor) => {
    const place = placesAround(anchor, rings).find(
      (box) => boxHolds(bounds, box) && !taken.some((other) => boxesOverlap(box, other)),
    );
    if (place) taken.push(place);
    return place;
  });
}
