import { holderOf, lapsed, receiptFor } from "./leases.js";
import { pick } from "./picker.js";
import { RetryPolicy } from "./retry.js";
import { snapshot } from "./snapshot.js";
import { apply, emptyState } from "./state.js";

export class Queue {
  #state = emptyState();
  #journal;
  #now;
  #leaseMs;
  #retry;

  constructor({ journal, now, leaseMs = 30_000, ...retry }) {
    this.#journal = journal;
    this.#now = now;
    this.#leaseMs = leaseMs;
    this.#retry = new RetryPolicy(retry);
    for (const entry of journal.read()) apply(this.#state, entry);
  }

  #commit(entry) {
    this.#journal.append(entry);
    apply(this.#state, entry);
  }

  /** Ends the leases that have run out, and gives the time. */
  #tick() {
    const now = this.#now();
    for (const job of lapsed(this.#state, now)) this.#commit(this.#retry.afterLapse(job));
    return now;
  }

  #asHolder(receipt, action) {
    const now = this.#tick();
    const job = holderOf(this.#state, receipt);
    if (job) action(job, now);
    return job !== undefined;
  }

  #ifDead(type, id) {
    const now = this.#tick();
    if (!this.#state.dead.has(id)) return false;
    this.#commit({ type, id, dueAt: now });
    return true;
  }

  enqueue(payload, { key = null, delayMs = 0 } = {}) {
    const id = `job-${this.#state.issued + 1}`;
    this.#commit({ type: "enqueued", id, key, payload: structuredClone(payload), dueAt: this.#now() + delayMs });
    return id;
  }

  claim() {
    const now = this.#tick();
    const job = pick(this.#state, now);
    if (!job) return null;
    this.#commit({ type: "claimed", id: job.id, leaseEnd: now + this.#leaseMs });
    const { id, key, payload, attempts } = job;
    return { id, key, payload: structuredClone(payload), attempt: attempts, receipt: receiptFor(job) };
  }

  heartbeat(receipt) {
    return this.#asHolder(receipt, ({ id }, now) =>
      this.#commit({ type: "extended", id, leaseEnd: now + this.#leaseMs }),
    );
  }

  ack(receipt) {
    return this.#asHolder(receipt, ({ id }) => this.#commit({ type: "acked", id }));
  }

  fail(receipt, reason) {
    return this.#asHolder(receipt, (job, now) => this.#commit(this.#retry.afterFailure(job, reason, now)));
  }

  dead() {
    this.#tick();
    return [...this.#state.dead.values()].map(({ id, key, reason }) => ({ id, key, reason }));
  }

  redrive(id) {
    return this.#ifDead("redriven", id);
  }

  discard(id) {
    return this.#ifDead("discarded", id);
  }

  compact() {
    this.#journal.replace([snapshot(this.#state)]);
  }
}
