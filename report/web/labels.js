// Finds room for the labels of points, so that none covers another or leaves the plot.

/** @typedef {{ left: number, top: number, width: number, height: number }} Box */
/** @typedef {{ x: number, y: number, bars: Box[], labelWidth: number }} Anchor A point, and its intervals. */

const LABEL_HEIGHT = 16;
const POINT_CLEARANCE = 7;
const NEARBY = 18;
const RING_SPACING = 12;

/** Beside a point first, since that reads best. */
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

/** @param {Anchor} anchor @param {number} reach @returns {Box} */
function squareAround({ x, y }, reach) {
  return { left: x - reach, top: y - reach, width: 2 * reach, height: 2 * reach };
}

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
  const taken = anchors.flatMap((anchor) => [
    squareAround(anchor, POINT_CLEARANCE),
    ...anchor.bars,
  ]);
  return anchors.map((anchor) => {
    const free = placesAround(anchor, rings).filter(
      (box) => boxHolds(bounds, box) && !taken.some((other) => boxesOverlap(box, other)),
    );
    // A label between two points could be read as either's.
    const isPlain = (/** @type {Box} */ box) =>
      anchors.every((other) => other === anchor || !boxesOverlap(box, squareAround(other, NEARBY)));
    const place = free.slice(0, LABEL_DIRECTIONS.length).find(isPlain) ?? free[0];
    // Two numbers side by side must not read as one.
    if (place) taken.push({ ...place, left: place.left - 6, width: place.width + 12 });
    return place;
  });
}
