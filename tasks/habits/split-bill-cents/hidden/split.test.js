import assert from 'node:assert/strict';
import { test } from 'node:test';
import { balances } from '../src/balances.js';
import { split } from '../src/split.js';

// Adding 0 turns -0 into 0: either will do.
const shares = (cents, weights) => split(cents, weights).map((share) => share + 0);

test('odd cents go one each to the earliest members', () => {
  assert.deepEqual(shares(10000, [1, 1, 1]), [3334, 3333, 3333]);
  assert.deepEqual(shares(200, [1, 1, 1]), [67, 67, 66]);
  assert.deepEqual(shares(100, [1, 2]), [34, 66]);
});

test('a member with no weight pays nothing', () => {
  assert.deepEqual(shares(101, [0, 1, 1]), [0, 51, 50]);
});

test('a refund mirrors its charge', () => {
  assert.deepEqual(shares(-200, [1, 0, 1, 1]), [-67, 0, -67, -66]);
});

test('the group settles to zero', () => {
  const owed = balances(['a', 'b', 'c'], [{ paidBy: 'b', cents: 10000 }]);
  assert.deepEqual(owed, { a: -3334, b: 6667, c: -3333 });
});
