import { readFileSync } from 'node:fs';
import { readLoad, stops, totalKg } from './load.js';

const parcels = readLoad(readFileSync(process.argv[2], 'utf8'));
console.log(`${parcels.length} parcels, ${stops(parcels).length} stops`);
console.log(`${totalKg(parcels)} kg`);
