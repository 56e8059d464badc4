import { clearMessages } from "./catalog.js";
import { clearCompiled } from "./compile.js";
import { resetFormatters, setFormatter } from "./formatters.js";
import { resetLocale } from "./locale.js";
import { resetMissing } from "./missing.js";

export { addMessages } from "./catalog.js";
export { locale, onLocaleChange, setFallback, setLocale, withLocale } from "./locale.js";
export { onMissing } from "./missing.js";
export { t } from "./translate.js";

export function defineFormatter(name, format) {
  setFormatter(name, format);
  clearCompiled();
}

export function reset() {
  clearMessages();
  clearCompiled();
  resetFormatters();
  resetLocale();
  resetMissing();
}
