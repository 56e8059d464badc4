import assert from 'node:assert/strict';
import { test } from 'node:test';
import { invoice, reminder } from '../src/documents.js';

test('an invoice uses the defaults', () => {
  assert.equal(invoice({ id: 'T', cents: 100 }), 'T: 1.00 USD in 30 days.');
});

test('a reminder adds the late fee', () => {
  assert.equal(reminder({ id: 'T', cents: 10000 }), 'T: overdue, late fee 2.00 USD');
});
