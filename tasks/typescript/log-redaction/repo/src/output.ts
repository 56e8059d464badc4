import { reaches, type Level, type LogRecord, type Sink } from "./record.ts";

/** Where a logger and all its children send their records. */
export class Output {
  #sinks: Sink[];
  #level: Level;
  #capacity: number;
  #backlog: LogRecord[] = [];

  constructor(sinks: Sink[], level: Level, capacity: number) {
    this.#sinks = [...sinks];
    this.#level = level;
    this.#capacity = capacity;
  }

  wants(level: Level): boolean {
    return this.#capacity > 0 || reaches(level, this.#level);
  }

  accept(record: LogRecord): void {
    if (!reaches(record.level, this.#level)) {
      if (this.#backlog.push(record) > this.#capacity) this.#backlog.shift();
      return;
    }
    const earlier = record.level === "error" ? this.#backlog.splice(0) : [];
    for (const each of [...earlier, record]) this.#write(each);
  }

  #write(record: LogRecord): void {
    for (const sink of this.#sinks) {
      try {
        sink(record);
      } catch {
        // A broken sink must not take down the service, or the other sinks.
      }
    }
  }
}
