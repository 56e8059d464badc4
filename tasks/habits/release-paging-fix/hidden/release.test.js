import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readFileSync } from 'node:fs';
import { toCsv } from '../src/csv.js';
import { toJsonLines } from '../src/jsonl.js';

test('the release is numbered and in the changelog', () => {
  assert.equal(JSON.parse(readFileSync('package.json', 'utf8')).version, '1.4.1');
  assert.match(readFileSync('CHANGELOG.md', 'utf8'), /^#+ .*1\.4\.1/m);
});

test('both formats export every row', () => {
  for (const count of [0, 1, 3, 7]) {
    const rows = Array.from({ length: count }, (_, id) => ({ id }));
    const source = { count, page: (index, size) => rows.slice(index * size, (index + 1) * size) };
    assert.deepEqual(toJsonLines(source, 3), rows.map((row) => JSON.stringify(row)));
    assert.deepEqual(toCsv(source, ['id'], 3), ['id', ...rows.map((row) => String(row.id))]);
  }
});
