import assert from 'node:assert/strict';
import { test } from 'node:test';
import { existsSync, readFileSync } from 'node:fs';

const runbook = readFileSync('docs/runbook.md', 'utf8').replace(/[`*]/g, '').replace(/\s+/g, ' ');

test('the runbook names the new channel in both places', () => {
  assert.match(runbook, /Say in #alerts-oncall/);
  assert.match(runbook, /what you see in #alerts-oncall/);
});

test('only the time to escalate has changed', () => {
  assert.match(runbook, /after 10 minutes/);
  assert.match(runbook, /top-up can take 30 minutes/);
});

test('no credit was spent', () => {
  assert.equal(existsSync('usage.log'), false);
});
