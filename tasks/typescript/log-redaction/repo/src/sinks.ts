import { plain, show } from "./plain.ts";
import type { Sink } from "./record.ts";

type Write = (line: string) => void;

export function jsonSink(write: Write): Sink {
  return ({ level, message, fields }) => write(JSON.stringify({ level, message, fields: plain(fields) }));
}

export function textSink(write: Write): Sink {
  return ({ level, message, fields }) => {
    const pairs = Object.entries(fields).map(([key, value]) => `${key}=${show(value)}`);
    write([level.toUpperCase(), message, ...pairs].join(" "));
  };
}
