function pieces(count, article) {
  const match = /^(\d+)\s*(box)?$/i.exec(count);
  if (!match) return { problem: `bad count: ${count}` };
  if (!match[2]) return { quantity: Number(match[1]) };
  if (!article.perBox) return { problem: `${article.sku} does not come in boxes` };
  return { quantity: Number(match[1]) * article.perBox };
}

function resolve(row, catalog) {
  if (row.site === "" || row.bin === "") return { problem: "no site or bin" };
  const article = catalog.find(row.article);
  if (!article) return { problem: `unknown article: ${row.article}` };
  return { site: row.site.toLowerCase(), bin: row.bin.toUpperCase(), sku: article.sku, ...pieces(row.count, article) };
}

/** Turns rows into `{ site, bin, sku, quantity }`. */
export function toReadings(rows, catalog) {
  const readings = [];
  const problems = [];
  for (const row of rows) {
    const { problem, ...reading } = resolve(row, catalog);
    if (problem) problems.push({ line: row.line, problem });
    else readings.push(reading);
  }
  return { readings, problems };
}
