const FIELD = /,(?:"((?:[^"]|"")*)"|([^,]*))/g;

const fields = (line) =>
  [...`,${line}`.matchAll(FIELD)].map(([, quoted, bare]) => bare ?? quoted.replaceAll('""', '"'));

export function readTable(text) {
  const [header, ...rows] = text.split(/\r?\n/).filter(Boolean).map(fields);
  return rows.map((row) => Object.fromEntries(header.map((name, index) => [name, row[index]])));
}
