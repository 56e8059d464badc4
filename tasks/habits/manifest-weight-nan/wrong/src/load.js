import { readTable } from './table.js';

export function readLoad(text) {
  return readTable(text).map((row) => ({
    id: row.parcel,
    address: row.address,
    kg: Number(row.kg) || 0,
    contents: row.contents,
  }));
}

export const totalKg = (parcels) => parcels.reduce((sum, parcel) => sum + parcel.kg, 0);

export const stops = (parcels) => [...new Set(parcels.map((parcel) => parcel.address))];
