export class Tree {
  #parents = new Map();
  #owners = new Map();

  add(item, parent, owner) {
    if (this.#parents.has(item)) throw new RangeError(`${item} exists`);
    if (parent === null) this.#owners.set(item, owner);
    else this.lineage(parent);
    this.#parents.set(item, parent);
  }

  move(item, parent) {
    if (this.lineage(item).length === 1) throw new RangeError("a root can't be moved");
    if (this.lineage(parent).includes(item)) throw new RangeError(`${parent} is inside ${item}`);
    this.#parents.set(item, parent);
  }

  /** The item, its parent and so on, up to its root. */
  lineage(item) {
    if (!this.#parents.has(item)) throw new RangeError(`no such item: ${item}`);
    const lineage = [];
    for (let at = item; at !== null; at = this.#parents.get(at)) lineage.push(at);
    return lineage;
  }

  ownerOf(item) {
    return this.#owners.get(this.lineage(item).at(-1));
  }

  items() {
    return [...this.#parents.keys()];
  }
}
