import { Output } from "./output.ts";
import type { Fields, Level, Sink } from "./record.ts";
import { compile, hideFields, type Matcher, type Rule } from "./redact.ts";
import { render } from "./template.ts";

export interface Options {
  sinks: Sink[];
  level?: Level;
  fields?: Fields;
  backlog?: number;
  redact?: Rule[];
}

export interface Logger extends Record<Level, (message: string, fields?: Fields) => void> {
  child(fields: Fields, options?: { redact?: Rule[] }): Logger;
}

function build(output: Output, bound: Fields, rules: Matcher[]): Logger {
  const at = (level: Level) => (template: string, own?: Fields) => {
    if (!output.wants(level)) return;
    const fields = { ...bound, ...own };
    const message = render(template, fields, rules);
    output.accept(level, () => ({ level, message, fields: hideFields(fields, rules) }));
  };
  return {
    debug: at("debug"),
    info: at("info"),
    warn: at("warn"),
    error: at("error"),
    child: (fields, { redact = [] } = {}) => build(output, { ...bound, ...fields }, [...rules, ...redact.map(compile)]),
  };
}

export function createLogger({ sinks, level = "info", fields = {}, backlog = 0, redact = [] }: Options): Logger {
  return build(new Output(sinks, level, backlog), { ...fields }, redact.map(compile));
}
