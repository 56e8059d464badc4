const BUILT_IN = [
  ["upper", (value, locale) => String(value).toLocaleUpperCase(locale)],
  ["lower", (value, locale) => String(value).toLocaleLowerCase(locale)],
];

export function createFormatters() {
  let formatters = new Map(BUILT_IN);
  return {
    set(name, format) {
      formatters.set(name, format);
    },
    get(name) {
      if (!formatters.has(name)) throw new Error(`unknown formatter: ${name}`);
      return formatters.get(name);
    },
    reset() {
      formatters = new Map(BUILT_IN);
    },
  };
}
