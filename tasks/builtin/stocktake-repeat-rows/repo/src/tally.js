/** One `{ site, sku, quantity }` for each article at each site. */
export function tally(readings) {
  const latest = new Map();
  for (const { site, sku, quantity } of readings) {
    latest.set(`${site};${sku}`, { site, sku, quantity });
  }
  return [...latest.values()];
}
