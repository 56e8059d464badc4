export class Cache {
  #entries = new Map();
  #options;

  constructor(options) {
    this.#options = options;
  }

  lookup(key) {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { now, freshMs, keepMs } = this.#options;
    const age = now() - entry.at;
    if (age >= keepMs) {
      this.#entries.delete(key);
      return undefined;
    }
    return { value: entry.value, fresh: age < freshMs };
  }

  store(key, value) {
    this.#entries.set(key, { value, at: this.#options.now() });
  }

  drop(matches) {
    for (const key of this.#entries.keys()) {
      if (matches(key)) this.#entries.delete(key);
    }
  }
}
