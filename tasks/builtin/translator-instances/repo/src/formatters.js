const BUILT_IN = [
  ["upper", (value, locale) => String(value).toLocaleUpperCase(locale)],
  ["lower", (value, locale) => String(value).toLocaleLowerCase(locale)],
];

let formatters = new Map(BUILT_IN);

export function setFormatter(name, format) {
  formatters.set(name, format);
}

export function getFormatter(name) {
  if (!formatters.has(name)) throw new Error(`unknown formatter: ${name}`);
  return formatters.get(name);
}

export function resetFormatters() {
  formatters = new Map(BUILT_IN);
}
