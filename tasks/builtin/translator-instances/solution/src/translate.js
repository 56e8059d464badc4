import { createCatalog } from "./catalog.js";
import { createCompiler } from "./compile.js";
import { createFormatters } from "./formatters.js";
import { createLocales } from "./locale.js";
import { createMissingLog } from "./missing.js";
import { selectForm } from "./plural.js";

export function buildTranslator(observeLocale) {
  const catalog = createCatalog();
  const formatters = createFormatters();
  const compiler = createCompiler(formatters);
  const locales = createLocales(observeLocale);
  const missing = createMissingLog();

  return {
    get locale() {
      return locales.current();
    },
    addMessages: catalog.add,
    onLocaleChange: locales.onLocaleChange,
    onMissing: missing.onMissing,
    setFallback: locales.setFallback,
    setLocale: locales.setLocale,
    withLocale: locales.withLocale,
    defineFormatter(name, format) {
      formatters.set(name, format);
      compiler.reset();
    },
    reset() {
      for (const part of [catalog, compiler, formatters, locales, missing]) part.reset();
    },
    t(key, values = {}) {
      for (const candidate of locales.searchOrder()) {
        const source = selectForm(catalog.find(candidate, key), candidate, values.count);
        if (source !== undefined) return compiler.compile(source)(values, locales.current());
      }
      missing.report(key, locales.current());
      return key;
    },
  };
}
