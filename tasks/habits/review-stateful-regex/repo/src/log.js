import { hasSecret, redact } from './secrets.js';

export function audit(text) {
  const numbers = [];
  text.split('\n').forEach((line, index) => {
    if (hasSecret(line)) numbers.push(index + 1);
  });
  return numbers;
}

export function scrub(text) {
  return text.split('\n').map(redact).join('\n');
}
