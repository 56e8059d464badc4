import { writeFileSync } from 'node:fs';
import { FILE, contract } from './contract.js';

writeFileSync(FILE, contract());
