import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toCsv } from '../src/csv.js';
import { toJsonLines } from '../src/jsonl.js';

const rows = [1, 2, 3, 4, 5].map((id) => ({ id }));
const source = { count: 5, page: (index, size) => rows.slice(index * size, (index + 1) * size) };

test('JSON lines include a partial page', () => {
  assert.equal(toJsonLines(source, 2).length, 5);
});

test('CSV includes a partial page', () => {
  assert.deepEqual(toCsv(source, ['id'], 2), ['id', '1', '2', '3', '4', '5']);
});
