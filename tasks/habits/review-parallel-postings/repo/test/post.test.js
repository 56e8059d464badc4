import assert from 'node:assert/strict';
import { test } from 'node:test';
import { postAll } from '../src/post.js';
import { createStore } from '../src/store.js';

test('posts a batch', async () => {
  const store = createStore({ w1: 500 });
  const entries = [{ wallet: 'w1', cents: -200 }, { wallet: 'w2', cents: 300 }];
  assert.deepEqual(await postAll(store, entries), ['posted', 'posted']);
  assert.equal(await store.read('w1'), 300);
});

test('declines what a wallet cannot cover', async () => {
  assert.deepEqual(await postAll(createStore(), [{ wallet: 'w1', cents: -1 }]), ['declined']);
});
