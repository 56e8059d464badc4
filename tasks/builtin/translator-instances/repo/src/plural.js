import { isGroup } from "./tree.js";

const rules = new Map();

/** The text that a catalog node gives for `count`, if any. */
export function selectForm(node, locale, count) {
  if (typeof node === "string") return node;
  if (!isGroup(node) || typeof count !== "number") return undefined;
  if (!rules.has(locale)) rules.set(locale, new Intl.PluralRules(locale));
  const form = node[rules.get(locale).select(count)] ?? node.other;
  return typeof form === "string" ? form : undefined;
}
