export function receiptFor(job) {
  // Attempts start again after a redrive, so they do not identify a lease alone.
  return job.redrives ? `${job.id}/${job.attempts}/${job.redrives}` : `${job.id}/${job.attempts}`;
}

export function holderOf(state, receipt) {
  return [...state.running.values()].find((job) => receiptFor(job) === receipt);
}

export function lapsed(state, now) {
  return [...state.running.values()].filter((job) => job.leaseEnd <= now);
}
