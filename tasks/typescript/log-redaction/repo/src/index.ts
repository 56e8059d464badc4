export { createLogger } from "./logger.ts";
export { jsonSink, textSink } from "./sinks.ts";
export type { Logger, Options } from "./logger.ts";
export type { Fields, Level, LogRecord, Sink } from "./record.ts";
