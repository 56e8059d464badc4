import { settingsFor } from './settings.js';

const amount = (cents, money) => `${(cents / 100).toFixed(money.decimals)} ${money.currency}`;

export function invoice(account) {
  const { money, terms, footer } = settingsFor(account);
  return `${account.id}: ${amount(account.cents, money)} in ${terms.days} days. ${footer}`.trim();
}

export function reminder(account) {
  const { money, terms } = settingsFor(account);
  const fee = (account.cents * terms.lateFeePercent) / 100;
  return `${account.id}: overdue, late fee ${amount(fee, money)}`;
}
