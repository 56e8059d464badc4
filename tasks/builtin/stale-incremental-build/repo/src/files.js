/** A source tree held in memory. */
export class MemoryFiles {
  #files;

  constructor(initial = {}) {
    this.#files = new Map(Object.entries(initial));
  }

  read(path) {
    return this.#files.get(path);
  }

  list(prefix) {
    return [...this.#files.keys()].filter((path) => path.startsWith(prefix)).sort();
  }

  write(path, text) {
    this.#files.set(path, text);
  }

  remove(path) {
    this.#files.delete(path);
  }
}
