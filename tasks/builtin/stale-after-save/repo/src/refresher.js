// Brings ageing answers up to date while nobody is waiting for them.
export class Refresher {
  #busy = new Set();
  #cache;

  constructor(cache) {
    this.#cache = cache;
  }

  async refresh(key, request) {
    if (this.#busy.has(key)) return;
    this.#busy.add(key);
    try {
      this.#cache.store(key, await request());
    } catch {
      // The old answer will do until the next attempt.
    } finally {
      this.#busy.delete(key);
    }
  }
}
