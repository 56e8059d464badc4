const SETS = ["waiting", "running", "dead"];

function pack({ id, key, payload, dueAt, attempts, redrives, leaseEnd, reason }) {
  return { id, key, payload, dueAt, attempts, redrives, leaseEnd, reason };
}

export function snapshot(state) {
  const entry = { type: "snapshot", issued: state.issued };
  for (const name of SETS) entry[name] = [...state[name].values()].map(pack);
  return entry;
}

export function restore(state, entry) {
  state.issued = entry.issued;
  for (const name of SETS) state[name] = new Map(entry[name].map((job) => [job.id, job]));
}
