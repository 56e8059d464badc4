import { plain } from "./plain.ts";
import type { Fields } from "./record.ts";

export type Rule = string | RegExp;
export type Matcher = (key: string) => boolean;

export const REDACTED = "[redacted]";

export function compile(rule: Rule): Matcher {
  if (typeof rule === "string") return (key) => key.toLowerCase() === rule.toLowerCase();
  // With g or y, test() would depend on lastIndex.
  const pattern = new RegExp(rule.source, rule.flags.replace(/[gy]/g, ""));
  return (key) => pattern.test(key);
}

export const matches = (rules: Matcher[], key: string) => rules.some((rule) => rule(key));

/** The value itself if it has nothing to hide, or else its plain form with the secrets hidden. */
export function hide(value: unknown, rules: Matcher[]): unknown {
  if (rules.length === 0) return value;
  let found = false;
  function walk(form: unknown): unknown {
    if (typeof form !== "object" || form === null) return form;
    if (Array.isArray(form)) return form.map(walk);
    const entries = Object.entries(form).map(([key, item]) => {
      if (!matches(rules, key)) return [key, walk(item)];
      found = true;
      return [key, REDACTED];
    });
    return Object.fromEntries(entries);
  }
  const hidden = walk(plain(value));
  return found ? hidden : value;
}

export function hideFields(fields: Fields, rules: Matcher[]): Fields {
  const result = { ...fields };
  for (const [key, value] of Object.entries(fields)) {
    result[key] = matches(rules, key) ? REDACTED : hide(value, rules);
  }
  return result;
}
