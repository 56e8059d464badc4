import { getFormatter } from "./formatters.js";

const PLACEHOLDER = /\{(\w+(?:\|\w+)?)\}/;

// Keyed by source text, so equal messages share an entry whatever their key or locale.
const compiled = new Map();

function placeholder(spec) {
  const [name, formatter] = spec.split("|");
  const format = formatter ? getFormatter(formatter) : String;
  return (values, locale) => (name in values ? format(values[name], locale) : `{${name}}`);
}

/** Turns a message into a function of `(values, locale)`. */
export function compile(source) {
  if (!compiled.has(source)) {
    const parts = source.split(PLACEHOLDER).map((part, i) => (i % 2 ? placeholder(part) : () => part));
    compiled.set(source, (values, locale) => parts.map((part) => part(values, locale)).join(""));
  }
  return compiled.get(source);
}

export function clearCompiled() {
  compiled.clear();
}
