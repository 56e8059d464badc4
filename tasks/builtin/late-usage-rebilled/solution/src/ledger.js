export class Ledger {
  #invoices;

  constructor(invoices = []) {
    this.#invoices = invoices;
  }

  all(account) {
    return this.#invoices.filter((invoice) => invoice.account === account);
  }

  find(account, month) {
    return this.all(account).find((invoice) => invoice.month === month);
  }

  /** Meter name to what has been charged for the month, on whichever invoice. */
  charged(account, month) {
    const charged = new Map();
    for (const line of this.all(account).flatMap((invoice) => invoice.lines)) {
      if (line.month !== month || line.kind === "goodwill") continue;
      charged.set(line.meter, (charged.get(line.meter) ?? 0) + line.cents);
    }
    return charged;
  }

  credit(account) {
    return this.all(account).reduce(
      (credit, invoice) => credit + Math.max(0, -invoice.subtotal) - invoice.creditUsed,
      0,
    );
  }

  issue(account, month, lines) {
    const subtotal = lines.reduce((sum, line) => sum + line.cents, 0);
    const payable = Math.max(0, subtotal);
    const creditUsed = Math.min(payable, this.credit(account));
    const invoice = { account, month, lines, subtotal, creditUsed, due: payable - creditUsed };
    this.#invoices.push(invoice);
    return invoice;
  }

  save() {
    return this.#invoices;
  }
}
