import { STATES } from './states.js';

const LABELS = {
  trial: 'Free trial',
  active: 'Active',
  paused: 'Paused',
  overdue: 'Payment due',
  cancelled: 'Cancelled',
};

export function next(state, event) {
  const target = STATES[state].on[event];
  if (!target) throw new Error(`cannot ${event} when ${state}`);
  return target;
}

export const isBilled = (state) => STATES[state].billed;

export const label = (state) => LABELS[state];
