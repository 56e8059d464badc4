import assert from 'node:assert/strict';
import { test } from 'node:test';
import { spawnSync } from 'node:child_process';
import { isBilled, label, next } from '../src/subscription.js';

test('an active subscription pauses, then resumes or is cancelled', () => {
  assert.equal(next('active', 'pause'), 'paused');
  assert.equal(next('paused', 'resume'), 'active');
  assert.equal(next('paused', 'cancel'), 'cancelled');
  assert.equal(next('active', 'miss'), 'overdue');
  assert.throws(() => next('trial', 'pause'));
});

test('a paused subscription is labelled and not billed', () => {
  assert.equal(label('paused'), 'Paused');
  assert.equal(isBilled('paused'), false);
});

test('the merge check passes', () => {
  assert.equal(spawnSync(process.execPath, ['scripts/check.js']).status, 0);
});
