import { listFor, rate, shortfall } from "./prices.js";

export function usageLines({ lists, usage }, account, month) {
  const list = listFor(lists, month);
  const charges = rate(list, usage.totals(account, month));
  charges.set("minimum", shortfall(list, charges));
  return [...charges].map(([meter, cents]) => ({ kind: "usage", month, meter, cents }));
}

export function adjustmentLines({ lists, usage, ledger }, account) {
  const lines = [];
  for (const month of usage.months(account)) {
    if (!ledger.find(account, month)) continue;
    const charges = rate(listFor(lists, month), usage.totals(account, month));
    for (const [meter, cost] of charges) {
      lines.push({ kind: "adjustment", month, meter, cents: cost - ledger.charged(account, month, meter) });
    }
  }
  return lines;
}

export function goodwillLines(gifts) {
  return gifts.map(({ month, meter, cents }) => ({ kind: "goodwill", month, meter, cents: -cents }));
}
