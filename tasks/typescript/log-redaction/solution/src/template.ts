import { show } from "./plain.ts";
import type { Fields } from "./record.ts";
import { hide, matches, REDACTED, type Matcher } from "./redact.ts";

const PLACEHOLDER = /\{(\w+(?:\.\w+)*)\}/g;

function follow(fields: Fields, path: string[]): unknown {
  let value: unknown = fields;
  for (const step of path) {
    if (value === null || value === undefined) return undefined;
    value = value instanceof Map ? value.get(step) : (value as Fields)[step];
  }
  return value;
}

export function render(template: string, fields: Fields, rules: Matcher[]): string {
  return template.replace(PLACEHOLDER, (placeholder, path: string) => {
    const steps = path.split(".");
    const value = follow(fields, steps);
    if (value === undefined) return placeholder;
    return steps.some((step) => matches(rules, step)) ? REDACTED : show(hide(value, rules));
  });
}
