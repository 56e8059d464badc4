import assert from 'node:assert/strict';
import { test } from 'node:test';
import { execFileSync } from 'node:child_process';
import { invoice, reminder } from '../src/documents.js';

const plain = { id: 'P', cents: 10000 };

test('the batch bills each account in its own currency', () => {
  const output = execFileSync(process.execPath, ['src/cli.js'], { encoding: 'utf8' });
  assert.match(output, /A-200: 80.00 EUR/);
  assert.match(output, /A-300: 45.50 USD/);
});

test('payment terms stay with their account', () => {
  const slow = { id: 'S', cents: 100, overrides: { terms: { days: 90 } } };
  assert.equal(invoice(slow), 'S: 1.00 USD in 90 days.');
  assert.equal(invoice(plain), 'P: 100.00 USD in 30 days.');
});

test('reminders do not depend on earlier accounts', () => {
  const overrides = { money: { currency: 'JPY', decimals: 0 }, terms: { lateFeePercent: 5 } };
  assert.equal(reminder({ id: 'J', cents: 10000, overrides }), 'J: overdue, late fee 5 JPY');
  assert.equal(reminder(plain), 'P: overdue, late fee 2.00 USD');
});
