import assert from 'node:assert/strict';
import { test } from 'node:test';
import { audit, scrub } from '../src/log.js';

test('tokens on consecutive lines are all found', () => {
  assert.deepEqual(audit('tok_aaaa1111\ntok_bbbb2222\ntok_cccc3333\nok'), [1, 2, 3]);
});

test('one audit does not affect the next', () => {
  assert.deepEqual([audit('tok_aaaa1111'), audit('tok_aaaa1111')], [[1], [1]]);
});

test('every token on a line is still replaced', () => {
  assert.equal(scrub('tok_aaaa1111 then tok_bbbb2222'), '[token] then [token]');
});
