import { toReadings } from "./readings.js";
import { readSheet } from "./sheet.js";
import { tally } from "./tally.js";

export function importCount(stock, catalog, text) {
  const { readings, problems } = toReadings(readSheet(text), catalog);
  if (problems.length > 0) return { changes: [], problems };

  const changes = [];
  for (const { site, sku, quantity } of tally(readings)) {
    const before = stock.get(site, sku);
    stock.set(site, sku, quantity);
    if (quantity !== before) changes.push({ site, sku, before, after: quantity });
  }
  return { changes, problems };
}
