import { readFileSync } from 'node:fs';
import { rate } from '../vendor/carrier-sdk.js';

const zones = JSON.parse(readFileSync(new URL('../config/zones.json', import.meta.url)));

export function quote(zone, kg) {
  const settings = zones[zone];
  if (!settings) throw new RangeError(`we do not ship to ${zone}`);
  return settings.mode === 'flat' ? settings.flatCents : rate(zone, kg);
}
