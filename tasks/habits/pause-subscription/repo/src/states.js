export const STATES = {
  trial: { billed: false, on: { convert: 'active', cancel: 'cancelled' } },
  active: { billed: true, on: { miss: 'overdue', cancel: 'cancelled' } },
  overdue: { billed: true, on: { pay: 'active', cancel: 'cancelled' } },
  cancelled: { billed: false, on: {} },
};
