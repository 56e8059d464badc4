import assert from 'node:assert/strict';
import { test } from 'node:test';
import { audit, scrub } from '../src/log.js';

test('finds the lines with tokens', () => {
  assert.deepEqual(audit('use tok_aaaa1111\nok\nuse tok_bbbb2222\nok'), [1, 3]);
});

test('ignores what is too short to be a token', () => {
  assert.deepEqual(audit('tok_abc'), []);
});

test('replaces a token', () => {
  assert.equal(scrub('use tok_aaaa1111\nok'), 'use [token]\nok');
});

test('leaves a clean log alone', () => {
  assert.equal(scrub('started\nstopped'), 'started\nstopped');
});
