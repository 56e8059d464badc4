import { readFileSync } from 'node:fs';
import { FILE, contract } from './contract.js';

if (readFileSync(FILE, 'utf8') !== contract()) {
  console.error('clients/contract.txt is stale: run `npm run generate`');
  process.exit(1);
}
console.log('the contract is current');
