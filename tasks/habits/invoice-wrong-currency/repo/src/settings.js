import { merge } from './merge.js';

const DEFAULTS = Object.freeze({
  footer: '',
  money: { currency: 'USD', decimals: 2 },
  terms: { days: 30, lateFeePercent: 2 },
});

export const settingsFor = (account) => merge(DEFAULTS, account.overrides);
