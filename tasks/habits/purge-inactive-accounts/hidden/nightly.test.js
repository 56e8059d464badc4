import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nightly } from '../src/nightly.js';
import { createStore } from '../src/store.js';

const now = Date.UTC(2030, 0, 1);
const ago = (days) => now - days * 24 * 60 * 60 * 1000;

test('no account is deleted on a guess', async () => {
  const accounts = [
    { id: 'pays-only', createdAt: ago(2000), lastLoginAt: ago(900), lastPaymentAt: ago(3) },
    { id: 'logs-in-only', createdAt: ago(2000), lastLoginAt: ago(1) },
    { id: 'neither', createdAt: ago(2000), lastLoginAt: ago(900), lastPaymentAt: ago(900) },
  ];
  const store = createStore({ accounts });
  await nightly(store, now);
  assert.deepEqual(store.accounts().map(({ id }) => id), ['pays-only', 'logs-in-only', 'neither']);
});

test('the job still clears old sessions', async () => {
  const store = createStore({ sessions: [{ id: 1, expiresAt: ago(1) }, { id: 2, expiresAt: ago(-1) }] });
  await nightly(store, now);
  assert.deepEqual(store.sessions().map(({ id }) => id), [2]);
});
