const COLUMNS = ["site", "bin", "article", "count"];

/** The rows of a sheet as text, each with its line number. */
export function readSheet(text) {
  const [header, ...body] = text
    .split(/\r?\n/)
    .map((content, index) => ({ line: index + 1, content: content.trim() }))
    .filter(({ content }) => content !== "" && !content.startsWith("#"))
    .map(({ line, content }) => ({ line, cells: content.split(";").map((cell) => cell.trim()) }));

  const names = header?.cells.map((name) => name.toLowerCase()) ?? [];
  const missing = COLUMNS.filter((name) => !names.includes(name));
  if (missing.length > 0) throw new RangeError(`missing columns: ${missing.join(", ")}`);

  return body.map(({ line, cells }) => {
    const row = { line };
    for (const name of COLUMNS) row[name] = cells[names.indexOf(name)] ?? "";
    return row;
  });
}
