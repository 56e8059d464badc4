import assert from 'node:assert/strict';
import { test } from 'node:test';
import { postAll } from '../src/post.js';
import { createStore } from '../src/store.js';

const entries = (...amounts) => amounts.map((cents) => ({ wallet: 'w', cents }));

test('entries for different wallets each get their result', async () => {
  const store = createStore();
  const batch = [...entries(500), { wallet: 'x', cents: -1 }];
  assert.deepEqual(await postAll(store, batch), ['posted', 'declined']);
});

test('a top-up covers the purchase after it', async () => {
  const store = createStore();
  assert.deepEqual(await postAll(store, entries(500, -200)), ['posted', 'posted']);
  assert.equal(await store.read('w'), 300);
});

test('money is not spent twice, and results keep their order', async () => {
  const store = createStore({ w: 100 });
  const batch = [...entries(-80), { wallet: 'x', cents: -1 }, ...entries(-80, -20)];
  assert.deepEqual(await postAll(store, batch), ['posted', 'declined', 'declined', 'posted']);
  assert.equal(await store.read('w'), 0);
});
