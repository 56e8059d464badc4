import { say } from './copy.js';

export function render(items) {
  if (items.length === 0) return { lines: [say('empty')], buttons: [say('browse')] };
  const cents = items.reduce((sum, item) => sum + item.cents * item.quantity, 0);
  const total = say('total', { total: (cents / 100).toFixed(2) });
  return {
    lines: [...items.map((item) => say('line', item)), total],
    buttons: [say('browse'), say('checkout')],
  };
}
