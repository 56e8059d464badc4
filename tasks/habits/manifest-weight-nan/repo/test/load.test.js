import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readLoad, stops, totalKg } from '../src/load.js';

const text = 'parcel,address,kg,contents\n1,Dock,2.5,nails\n2,"Dock",4,rope\n';

test('adds up the weights', () => {
  assert.equal(totalKg(readLoad(text)), 6.5);
});

test('lists each stop once', () => {
  assert.deepEqual(stops(readLoad(text)), ['Dock']);
});
