import { split } from './split.js';

/** What each member is owed (positive) or owes (negative). */
export function balances(members, expenses) {
  const owed = Object.fromEntries(members.map((member) => [member, 0]));
  for (const { paidBy, cents, weights = members.map(() => 1) } of expenses) {
    owed[paidBy] += cents;
    split(cents, weights).forEach((share, index) => {
      owed[members[index]] -= share;
    });
  }
  return owed;
}
