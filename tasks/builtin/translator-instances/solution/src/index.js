import { buildTranslator } from "./translate.js";

export function createTranslator() {
  return buildTranslator(() => {});
}

// Importers see this binding change, so it must track every switch, announced or not.
export let locale;

export const {
  addMessages,
  defineFormatter,
  onLocaleChange,
  onMissing,
  reset,
  setFallback,
  setLocale,
  t,
  withLocale,
} = buildTranslator((current) => {
  locale = current;
});
