/** Holds entries as text, as the file journal in production does. */
export class MemoryJournal {
  #lines = [];

  constructor(entries = []) {
    this.replace(entries);
  }

  read() {
    return this.#lines.map((line) => JSON.parse(line));
  }

  append(entry) {
    this.#lines.push(JSON.stringify(entry));
  }

  replace(entries) {
    this.#lines = entries.map((entry) => JSON.stringify(entry));
  }
}
