import assert from 'node:assert/strict';
import { test } from 'node:test';
import { alert } from '../src/alert.js';

test('a warning goes to the first line', () => {
  const sent = alert({ monitor: 'disk', detail: '85% full', severity: 'warning' });
  assert.deepEqual(sent, [{ line: 'first-line', text: 'disk: 85% full' }]);
});

test('a critical alert goes to both lines', () => {
  assert.equal(alert({ monitor: 'api', detail: 'down', severity: 'critical' }).length, 2);
});

test('a long detail is cut to fit', () => {
  const [sent] = alert({ monitor: 'log', detail: 'x'.repeat(500), severity: 'warning' });
  assert.equal(sent.text.length, 160);
});
