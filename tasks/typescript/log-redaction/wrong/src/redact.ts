import { plain } from "./plain.ts";
import type { Fields } from "./record.ts";

export type Rule = string | RegExp;

function matches(rules: Rule[], key: string): boolean {
  return rules.some((rule) => (typeof rule === "string" ? rule.toLowerCase() === key.toLowerCase() : rule.test(key)));
}

function walk(value: unknown, rules: Rule[]): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => walk(item, rules));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, matches(rules, key) ? "[redacted]" : walk(item, rules)]),
  );
}

export function hideFields(fields: Fields, rules: Rule[]): Fields {
  return rules.length === 0 ? fields : (walk(plain(fields), rules) as Fields);
}
