const PLACEHOLDER = /\{(\w+(?:\|\w+)?)\}/;

export function createCompiler(formatters) {
  const compiled = new Map();

  function placeholder(spec) {
    const [name, formatter] = spec.split("|");
    const format = formatter ? formatters.get(formatter) : String;
    return (values, locale) => (name in values ? format(values[name], locale) : `{${name}}`);
  }

  return {
    /** Turns a message into a function of `(values, locale)`. */
    compile(source) {
      if (!compiled.has(source)) {
        const parts = source.split(PLACEHOLDER).map((part, i) => (i % 2 ? placeholder(part) : () => part));
        compiled.set(source, (values, locale) => parts.map((part) => part(values, locale)).join(""));
      }
      return compiled.get(source);
    },
    reset: () => compiled.clear(),
  };
}
