const money = (cents) => (cents / 100).toFixed(2);

export function renderInvoice({ account, month, lines, creditUsed, due }) {
  const rows = lines.map((line) => `${line.kind} ${line.meter} (${line.month}): ${money(line.cents)}`);
  if (creditUsed > 0) rows.push(`credit: ${money(-creditUsed)}`);
  return [`Invoice ${account} ${month}`, ...rows, `due: ${money(due)}`].join("\n");
}
