export function listFor(lists, month) {
  const list = lists
    .filter((candidate) => candidate.from <= month)
    .sort((a, b) => a.from.localeCompare(b.from))
    .at(-1);
  if (!list) throw new RangeError(`no price list for ${month}`);
  return list;
}

function graduated(tiers, quantity) {
  let total = 0;
  let floor = 0;
  for (const { upTo = Infinity, cents } of tiers) {
    total += Math.max(0, Math.min(quantity, upTo) - floor) * cents;
    floor = upTo;
  }
  return Math.round(total);
}

/** Meter name to cents. */
export function rate(list, totals) {
  const charges = new Map();
  for (const meter of [...totals.keys()].sort()) {
    const tiers = list.meters[meter];
    if (!tiers) throw new RangeError(`no price for ${meter}`);
    charges.set(meter, graduated(tiers, totals.get(meter)));
  }
  return charges;
}

export function shortfall(list, charges) {
  const total = [...charges.values()].reduce((sum, cents) => sum + cents, 0);
  return Math.max(0, (list.minimum ?? 0) - total);
}
