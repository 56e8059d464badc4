/** The text that the person who uploaded the sheet sees. */
export function summarize({ changes, problems }) {
  if (problems.length > 0) {
    return ["Nothing was imported.", ...problems.map(({ line, problem }) => `line ${line}: ${problem}`)].join("\n");
  }
  if (changes.length === 0) return "The count matches the books.";
  return changes
    .map(({ site, sku, before, after }) => `${site} ${sku}: ${after} (${after > before ? "+" : ""}${after - before})`)
    .join("\n");
}
