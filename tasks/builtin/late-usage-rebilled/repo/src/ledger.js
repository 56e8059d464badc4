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

  /** What the account has been charged for one meter in one month. */
  charged(account, month, meter) {
    const lines = this.find(account, month)?.lines ?? [];
    return lines
      .filter((line) => line.kind === "usage" && line.meter === meter)
      .reduce((sum, line) => sum + line.cents, 0);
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
