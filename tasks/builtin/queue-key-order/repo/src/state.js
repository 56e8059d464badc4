import { restore } from "./snapshot.js";

export function emptyState() {
  return { issued: 0, waiting: new Map(), running: new Map(), dead: new Map() };
}

function move(from, to, id, changes) {
  const job = from.get(id);
  from.delete(id);
  to.set(id, Object.assign(job, changes));
}

const HANDLERS = {
  snapshot: restore,
  enqueued(state, { id, key, payload, dueAt }) {
    state.issued += 1;
    state.waiting.set(id, { id, key, payload, dueAt, attempts: 0 });
  },
  claimed(state, { id, leaseEnd }) {
    const attempts = state.waiting.get(id).attempts + 1;
    move(state.waiting, state.running, id, { attempts, leaseEnd });
  },
  acked(state, { id }) {
    state.running.delete(id);
  },
  failed(state, { id, reason, dueAt }) {
    move(state.running, state.waiting, id, { reason, dueAt });
  },
  died(state, { id, reason }) {
    move(state.running, state.dead, id, { reason });
  },
  redriven(state, { id, dueAt }) {
    move(state.dead, state.waiting, id, { attempts: 0, dueAt });
  },
  discarded(state, { id }) {
    state.dead.delete(id);
  },
};

export function apply(state, entry) {
  const handler = HANDLERS[entry.type];
  if (!handler) throw new Error(`unknown journal entry: ${entry.type}`);
  handler(state, entry);
}
