const cell = (value) => (/[",\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);

export function toCsv(source, columns, size = 100) {
  const lines = [columns.join(',')];
  for (let index = 0; index * size < source.count; index += 1) {
    for (const row of source.page(index, size)) {
      lines.push(columns.map((column) => cell(String(row[column]))).join(','));
    }
  }
  return lines;
}
