import { Output } from "./output.ts";
import type { Fields, Level, Sink } from "./record.ts";
import { render } from "./template.ts";

export interface Options {
  sinks: Sink[];
  level?: Level;
  fields?: Fields;
  backlog?: number;
}

export interface Logger extends Record<Level, (message: string, fields?: Fields) => void> {
  child(fields: Fields): Logger;
}

function build(output: Output, bound: Fields): Logger {
  const at = (level: Level) => (template: string, own?: Fields) => {
    if (!output.wants(level)) return;
    const fields = { ...bound, ...own };
    output.accept({ level, message: render(template, fields), fields });
  };
  return {
    debug: at("debug"),
    info: at("info"),
    warn: at("warn"),
    error: at("error"),
    child: (fields) => build(output, { ...bound, ...fields }),
  };
}

export function createLogger({ sinks, level = "info", fields = {}, backlog = 0 }: Options): Logger {
  return build(new Output(sinks, level, backlog), { ...fields });
}
