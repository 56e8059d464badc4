import assert from 'node:assert/strict';
import { test } from 'node:test';
import { render } from '../src/basket.js';
import { say } from '../src/copy.js';

const tea = { name: 'tea', cents: 250, quantity: 2 };

test('an empty basket cannot be checked out', () => {
  assert.deepEqual(render([]), { lines: [say('empty')], buttons: [say('browse')] });
});

test('a full basket shows its total and the checkout button', () => {
  const { lines, buttons } = render([tea]);
  assert.equal(lines.at(-1), say('total', { total: '5.00' }));
  assert.ok(buttons.includes(say('checkout')));
});

test('an empty basket uses the new wording', () => {
  assert.deepEqual(render([]).lines, ['Nothing here yet.']);
});
