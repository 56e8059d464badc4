import { Ledger } from "./ledger.js";
import { adjustmentLines, goodwillLines, usageLines } from "./lines.js";
import { nextMonth } from "./months.js";
import { UsageLog } from "./usage.js";

export class Billing {
  #books;
  #gifts;

  constructor(lists, saved = {}) {
    const { events, invoices, gifts = [] } = structuredClone(saved);
    this.#books = { lists, usage: new UsageLog(events), ledger: new Ledger(invoices) };
    this.#gifts = gifts;
  }

  record(event) {
    return this.#books.usage.add(event);
  }

  retract(id) {
    return this.#books.usage.retract(id);
  }

  goodwill(account, { month, meter, cents }) {
    if (!Number.isInteger(cents) || cents <= 0) throw new RangeError(`bad amount: ${cents}`);
    this.#gifts.push({ account, month, meter, cents });
  }

  close(account, month) {
    const { ledger } = this.#books;
    const issued = ledger.find(account, month);
    if (issued) return structuredClone(issued);

    const last = ledger.all(account).at(-1);
    if (last && nextMonth(last.month) !== month) {
      throw new RangeError(`${nextMonth(last.month)} is the next month to close`);
    }
    const lines = [
      ...usageLines(this.#books, account, month),
      ...adjustmentLines(this.#books, account),
      ...goodwillLines(this.#gifts.filter((gift) => gift.account === account)),
    ].filter((line) => line.cents !== 0);
    this.#gifts = this.#gifts.filter((gift) => gift.account !== account);
    return structuredClone(ledger.issue(account, month, lines));
  }

  invoices(account) {
    return structuredClone(this.#books.ledger.all(account));
  }

  save() {
    const { usage, ledger } = this.#books;
    return structuredClone({ events: usage.save(), invoices: ledger.save(), gifts: this.#gifts });
  }
}
