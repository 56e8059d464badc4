// Brings ageing answers up to date while nobody is waiting for them.
export class Refresher {
  #load;

  constructor(load) {
    this.#load = load;
  }

  async refresh(key, request) {
    try {
      await this.#load(key, request);
    } catch {
      // The old answer will do until the next attempt.
    }
  }
}
