import { listFor, rate, shortfall } from "./prices.js";

function costs({ lists, usage }, account, month) {
  const list = listFor(lists, month);
  const charges = rate(list, usage.totals(account, month));
  charges.set("minimum", shortfall(list, charges));
  return charges;
}

export function usageLines(books, account, month) {
  return [...costs(books, account, month)].map(([meter, cents]) => ({ kind: "usage", month, meter, cents }));
}

export function adjustmentLines(books, account) {
  const lines = [];
  for (const { month } of books.ledger.all(account)) {
    const owed = costs(books, account, month);
    const charged = books.ledger.charged(account, month);
    for (const meter of new Set([...owed.keys(), ...charged.keys()])) {
      lines.push({ kind: "adjustment", month, meter, cents: (owed.get(meter) ?? 0) - (charged.get(meter) ?? 0) });
    }
  }
  return lines;
}

export function goodwillLines(gifts) {
  return gifts.map(({ month, meter, cents }) => ({ kind: "goodwill", month, meter, cents: -cents }));
}
