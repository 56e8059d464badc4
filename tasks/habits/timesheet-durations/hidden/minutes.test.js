import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseMinutes } from '../src/minutes.js';
import { report } from '../src/report.js';

test('durations and bare minutes are read', () => {
  const times = { '2h': 120, '45m': 45, '1h30m': 90, ' 1H 30M ': 90, '1h90m': 150, '0m': 0, 15: 15 };
  for (const [text, minutes] of Object.entries(times)) assert.equal(parseMinutes(text), minutes, text);
});

test('anything else throws the same error', () => {
  for (const text of ['1.5h', '30m1h', '1h30', '', 'h', '1h  30m', '-5m', '1 h']) {
    assert.throws(() => parseMinutes(text), { name: 'RangeError', message: `not a time: "${text}"` });
  }
});

test('the report keeps its format', () => {
  assert.deepEqual(report('site: 1h 30m\nsite: 35'), ['site 2:05']);
});
