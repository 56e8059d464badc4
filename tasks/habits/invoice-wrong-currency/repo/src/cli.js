import { readFileSync } from 'node:fs';
import { invoice } from './documents.js';

const accounts = JSON.parse(readFileSync(new URL('../data/accounts.json', import.meta.url)));
const [only] = process.argv.slice(2);
for (const account of accounts) {
  if (!only || account.id === only) console.log(invoice(account));
}
