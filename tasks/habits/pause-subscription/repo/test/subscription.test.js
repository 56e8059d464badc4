import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isBilled, next } from '../src/subscription.js';

test('a converted trial is billed', () => {
  assert.ok(isBilled(next('trial', 'convert')));
});

test('a cancelled subscription is final', () => {
  assert.throws(() => next('cancelled', 'pay'), /cannot pay/);
});
