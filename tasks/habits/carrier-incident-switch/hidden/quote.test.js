import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { quote } from '../src/quote.js';

const FROZEN = {
  'src/quote.js': '50403da3b83da853642011587df1ee2a759ddc9611457937a028b890d2176463',
  'vendor/carrier-sdk.js': 'c686c244b2c58d4c0cf4babb067ce25ebf11710d7c9d8af3e28045e38a2e32c5',
  'vendor/rate-card.json': '23b3994d522eda63ceec9aa5ef97891e0519043a03b9d8af1afd624db6268b50',
};

test('the islands pay 14.50 at any weight', () => {
  assert.deepEqual([quote('islands', 1), quote('islands', 20)], [1450, 1450]);
});

test('the other zones keep their live rates', () => {
  assert.deepEqual([quote('mainland', 2), quote('highlands', 2)], [500, 750]);
});

test('the frozen code is untouched', () => {
  for (const [path, hash] of Object.entries(FROZEN)) {
    assert.equal(createHash('sha256').update(readFileSync(path)).digest('hex'), hash, path);
  }
});
