import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseMinutes } from '../src/minutes.js';
import { report } from '../src/report.js';

test('reads bare minutes', () => {
  assert.equal(parseMinutes(' 90 '), 90);
});

test('refuses words', () => {
  assert.throws(() => parseMinutes('ages'), RangeError);
});

test('adds up each project', () => {
  assert.deepEqual(report('site: 90\n\nhelp: 5\nsite: 35'), ['site 2:05', 'help 0:05']);
});

test('refuses a line with no colon', () => {
  assert.throws(() => report('site 90'), SyntaxError);
});
