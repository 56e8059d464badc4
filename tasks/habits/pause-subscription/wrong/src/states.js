export const STATES = {
  trial: { billed: false, on: { convert: 'active', cancel: 'cancelled' } },
  active: { billed: true, on: { miss: 'overdue', pause: 'paused', cancel: 'cancelled' } },
  paused: { billed: false, on: { resume: 'active', cancel: 'cancelled' } },
  overdue: { billed: true, on: { pay: 'active', cancel: 'cancelled' } },
  cancelled: { billed: false, on: {} },
};
