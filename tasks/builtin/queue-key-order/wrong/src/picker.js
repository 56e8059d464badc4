/** The job that `claim()` should hand out, if there is one. */
export function pick(state, now) {
  const busy = new Set([...state.running.values()].map((job) => job.key));
  const oldestFirst = [...state.waiting.values()].sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  for (const job of oldestFirst) {
    if (job.dueAt > now) {
      busy.add(job.key);
      continue;
    }
    if (job.key !== null && busy.has(job.key)) continue;
    return job;
  }
  return undefined;
}
