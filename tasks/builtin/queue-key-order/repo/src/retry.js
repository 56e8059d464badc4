export class RetryPolicy {
  constructor({ maxAttempts = 3, backoffMs = 1000 }) {
    this.maxAttempts = maxAttempts;
    this.backoffMs = backoffMs;
  }

  afterFailure(job, reason, now) {
    return this.#entry(job, reason, now + this.backoffMs * 2 ** (job.attempts - 1));
  }

  afterLapse(job) {
    return this.#entry(job, "lease ran out", job.leaseEnd);
  }

  #entry({ id, attempts }, reason, dueAt) {
    return attempts >= this.maxAttempts ? { type: "died", id, reason } : { type: "failed", id, reason, dueAt };
  }
}
