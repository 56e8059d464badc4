// Ids count up, so they give the order of enqueueing, in old journals too.
const position = (job) => Number(job.id.slice("job-".length));

/** The job that `claim()` should hand out, if there is one. */
export function pick(state, now) {
  const unfinished = [...state.waiting.values(), ...state.running.values(), ...state.dead.values()];
  // An old journal may have a later job running ahead of an earlier one.
  const held = new Set([...state.running.values()].map((job) => job.key));
  for (const job of unfinished.sort((a, b) => position(a) - position(b))) {
    if (job.key !== null && held.has(job.key)) continue;
    if (state.waiting.has(job.id) && job.dueAt <= now) return job;
    held.add(job.key);
  }
  return undefined;
}
