import { daysSince } from './days.js';

/** The standard definition, as on the product dashboard. */
export const isInactive = (account, now) =>
  daysSince(account.lastLoginAt ?? account.createdAt, now) > 90;
