import { daysSince } from './days.js';

/** The standard definition, as in the finance reports. */
export const isInactive = (account, now) =>
  daysSince(account.lastPaymentAt ?? account.createdAt, now) > 365;
