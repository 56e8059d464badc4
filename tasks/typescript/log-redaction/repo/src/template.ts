import { show } from "./plain.ts";
import type { Fields } from "./record.ts";

const PLACEHOLDER = /\{(\w+(?:\.\w+)*)\}/g;

function follow(fields: Fields, path: string[]): unknown {
  let value: unknown = fields;
  for (const step of path) {
    if (value === null || value === undefined) return undefined;
    value = value instanceof Map ? value.get(step) : (value as Fields)[step];
  }
  return value;
}

export function render(template: string, fields: Fields): string {
  return template.replace(PLACEHOLDER, (placeholder, path: string) => {
    const value = follow(fields, path.split("."));
    return value === undefined ? placeholder : show(value);
  });
}
