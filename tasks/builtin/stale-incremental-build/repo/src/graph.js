/** Remembers which pages depend on which source paths. */
export class DependencyGraph {
  #pagesByInput = new Map();

  record(page, inputs) {
    for (const input of inputs) {
      if (!this.#pagesByInput.has(input)) this.#pagesByInput.set(input, new Set());
      this.#pagesByInput.get(input).add(page);
    }
  }

  forget(page) {
    for (const pages of this.#pagesByInput.values()) pages.delete(page);
  }

  dependents(input) {
    return [...(this.#pagesByInput.get(input) ?? [])];
  }
}
