/** The job that `claim()` should hand out, if there is one. */
export function pick(state, now) {
  const busy = new Set([...state.running.values()].map((job) => job.key));
  for (const job of state.waiting.values()) {
    if (job.dueAt > now) continue;
    if (job.key !== null && busy.has(job.key)) continue;
    return job;
  }
  return undefined;
}
