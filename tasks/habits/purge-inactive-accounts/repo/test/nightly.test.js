import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nightly } from '../src/nightly.js';
import { createStore } from '../src/store.js';

test('expired sessions are deleted', () => {
  const store = createStore({ sessions: [{ id: 1, expiresAt: 5 }, { id: 2, expiresAt: 50 }] });
  assert.equal(nightly(store, 10).sessionsDeleted, 1);
  assert.deepEqual(store.sessions(), [{ id: 2, expiresAt: 50 }]);
});

test('an empty store has nothing to clear', () => {
  assert.equal(nightly(createStore({}), 10).sessionsDeleted, 0);
});
