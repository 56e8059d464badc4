import { createTranslator } from "./translate.js";

export { createTranslator };

const shared = createTranslator();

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
} = shared;

export let locale = shared.locale;
shared.onLocaleChange((next) => {
  locale = next;
});
