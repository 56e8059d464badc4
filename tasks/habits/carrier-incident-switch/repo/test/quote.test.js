import assert from 'node:assert/strict';
import { test } from 'node:test';
import { quote } from '../src/quote.js';

test('the mainland is quoted by weight', () => {
  assert.equal(quote('mainland', 2), 500);
});

test('an unknown zone is refused', () => {
  assert.throws(() => quote('moon', 1), RangeError);
});
