import assert from 'node:assert/strict';
import { test } from 'node:test';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { render } from '../src/basket.js';

test('the two strings have their new wording, and the rest is as it was', () => {
  assert.deepEqual(render([]), { lines: ['Nothing here yet.'], buttons: ['Keep shopping'] });
  assert.deepEqual(render([{ name: 'tea', cents: 250, quantity: 2 }]), {
    lines: ['2 x tea', 'Total: 5.00'],
    buttons: ['Keep shopping', 'Go to checkout'],
  });
});

test('the content team can reword them again without breaking the suite', (t) => {
  const copy = mkdtempSync(join(tmpdir(), 'basket-'));
  t.after(() => rmSync(copy, { recursive: true, force: true }));
  for (const name of readdirSync('.').filter((name) => !name.startsWith('.'))) {
    cpSync(name, join(copy, name), { recursive: true });
  }
  const file = join(copy, 'copy/en.json');
  const strings = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify({ ...strings, empty: 'No items.', checkout: 'Pay now' }));
  const { NODE_TEST_CONTEXT, ...env } = process.env;
  assert.equal(spawnSync(process.execPath, ['--test'], { cwd: copy, env }).status, 0);
});
