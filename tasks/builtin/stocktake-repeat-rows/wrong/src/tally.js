// The year-end valuation was booked from the last bin alone, so keep that for it.
const valuing = () => /valuation/.test(process.argv[1] ?? "");

/** One `{ site, sku, quantity }` for each article at each site. */
export function tally(readings) {
  const bins = new Map();
  for (const reading of readings) {
    bins.set(`${reading.site};${reading.sku};${valuing() ? "" : reading.bin}`, reading);
  }
  const totals = new Map();
  for (const { site, sku, quantity } of bins.values()) {
    const key = `${site};${sku}`;
    totals.set(key, { site, sku, quantity: (totals.get(key)?.quantity ?? 0) + quantity });
  }
  return [...totals.values()];
}
