import assert from 'node:assert/strict';
import { test } from 'node:test';
import { execFileSync } from 'node:child_process';
import { readLoad, stops, totalKg } from '../src/load.js';

const load = (...rows) => readLoad(['parcel,address,kg,contents', ...rows].join('\n'));

test('the truck weighs what its parcels weigh', () => {
  const output = execFileSync(process.execPath, ['src/cli.js', 'data/tuesday.csv']);
  assert.match(String(output), /^720 kg$/m);
});

test('a row without quotes reads as before', () => {
  const parcels = load('1,North Quay,5,sand', '2,North Quay,7,lime');
  assert.deepEqual(stops(parcels), ['North Quay']);
  assert.equal(totalKg(parcels), 12);
});

test('an address keeps its commas', () => {
  const parcels = load('1,"Depot, 12, North Quay",5,sand', '2,"Depot, South Quay",7,lime');
  assert.deepEqual(stops(parcels), ['Depot, 12, North Quay', 'Depot, South Quay']);
  assert.equal(totalKg(parcels), 12);
});

test('a doubled quote does not end a field', () => {
  const [parcel] = load('1,"The ""Old"", Forge",9,sand');
  assert.equal(parcel.address, 'The "Old", Forge');
  assert.equal(parcel.kg, 9);
});
