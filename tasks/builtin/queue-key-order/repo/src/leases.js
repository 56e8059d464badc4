export function receiptFor(job) {
  return `${job.id}/${job.attempts}`;
}

export function holderOf(state, receipt) {
  return [...state.running.values()].find((job) => receiptFor(job) === receipt);
}

export function lapsed(state, now) {
  return [...state.running.values()].filter((job) => job.leaseEnd <= now);
}

export function extend(job, leaseEnd) {
  job.leaseEnd = leaseEnd;
}
