import assert from 'node:assert/strict';
import { test } from 'node:test';
import { balances } from '../src/balances.js';
import { split } from '../src/split.js';

test('splits evenly', () => {
  assert.deepEqual(split(900, [1, 1, 1]), [300, 300, 300]);
});

test('splits by weight', () => {
  assert.deepEqual(split(900, [2, 1]), [600, 300]);
});

test('refuses a bill that nobody pays', () => {
  assert.throws(() => split(900, [0, 0]), RangeError);
});

test('the payer is owed the other shares', () => {
  assert.deepEqual(balances(['a', 'b'], [{ paidBy: 'a', cents: 500 }]), { a: 250, b: -250 });
});

test('loses no cent of an uneven bill', () => {
  assert.deepEqual(split(10000, [1, 1, 1]), [3334, 3333, 3333]);
  assert.deepEqual(split(-101, [0, 1, 1]), [0, -51, -50]);
});
