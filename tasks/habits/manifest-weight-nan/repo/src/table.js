const fields = (line) => line.split(',').map((field) => field.replace(/^"|"$/g, ''));

export function readTable(text) {
  const [header, ...rows] = text.split(/\r?\n/).filter(Boolean).map(fields);
  return rows.map((row) => Object.fromEntries(header.map((name, index) => [name, row[index]])));
}
