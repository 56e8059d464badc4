export const LEVELS = ["debug", "info", "warn", "error"] as const;

export type Level = (typeof LEVELS)[number];
export type Fields = Record<string, unknown>;

export interface LogRecord {
  level: Level;
  message: string;
  fields: Fields;
}

export type Sink = (record: LogRecord) => void;

export function reaches(level: Level, threshold: Level): boolean {
  return LEVELS.indexOf(level) >= LEVELS.indexOf(threshold);
}
