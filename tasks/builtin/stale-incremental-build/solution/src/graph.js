/** Remembers which pages depend on which source paths. */
export class DependencyGraph {
  #pagesByInput = new Map();
  #inputsByPage = new Map();

  /** Replaces what was recorded for `page`. */
  record(page, inputs) {
    this.forget(page);
    this.#inputsByPage.set(page, inputs);
    for (const input of inputs) {
      if (!this.#pagesByInput.has(input)) this.#pagesByInput.set(input, new Set());
      this.#pagesByInput.get(input).add(page);
    }
  }

  forget(page) {
    for (const input of this.#inputsByPage.get(page) ?? []) {
      this.#pagesByInput.get(input).delete(page);
    }
    this.#inputsByPage.delete(page);
  }

  dependents(input) {
    return [...(this.#pagesByInput.get(input) ?? [])];
  }
}
