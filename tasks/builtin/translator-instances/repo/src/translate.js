import { findMessage } from "./catalog.js";
import { compile } from "./compile.js";
import { locale, searchOrder } from "./locale.js";
import { reportMissing } from "./missing.js";
import { selectForm } from "./plural.js";

export function t(key, values = {}) {
  for (const candidate of searchOrder()) {
    const source = selectForm(findMessage(candidate, key), candidate, values.count);
    if (source !== undefined) return compile(source)(values, locale);
  }
  reportMissing(key, locale);
  return key;
}
