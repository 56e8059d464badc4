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
    const event = this.#events.get(id);
    if (!event || event.retracted) return false;
    // The event is kept, so that another delivery of it is still a duplicate.
    event.retracted = true;
    return true;
  }

  #of(account) {
    return [...this.#events.values()].filter((event) => event.account === account && !event.retracted);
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
