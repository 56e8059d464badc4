import { monthOf } from "./months.js";

export class UsageLog {
  #events;

  constructor(events = []) {
    this.#events = new Map(events.map((event) => [event.id, event]));
  }

  add({ id, account, meter, at, quantity }) {
    if (!Number.isInteger(quantity) || quantity <= 0) throw new RangeError(`bad quantity: ${quantity}`);
    if (this.#events.has(id)) return false;
    this.#events.set(id, { id, account, meter, month: monthOf(at), quantity });
    return true;
  }

  retract(id) {
    return this.#events.delete(id);
  }

  #of(account) {
    return [...this.#events.values()].filter((event) => event.account === account);
  }

  months(account) {
    return [...new Set(this.#of(account).map((event) => event.month))].sort();
  }

  /** Meter name to quantity. */
  totals(account, month) {
    const totals = new Map();
    for (const event of this.#of(account)) {
      if (event.month !== month) continue;
      totals.set(event.meter, (totals.get(event.meter) ?? 0) + event.quantity);
    }
    return totals;
  }

  save() {
    return [...this.#events.values()];
  }
}
