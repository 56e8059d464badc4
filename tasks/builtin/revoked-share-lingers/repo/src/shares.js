export class Shares {
  #byId = new Map();
  #issued = 0;

  /** `rank` is what was shared, and `strength` is what that is worth at present. */
  add({ by, to, item, rank, expiresAt = Infinity }) {
    const id = `share-${++this.#issued}`;
    this.#byId.set(id, { id, by, to, item, rank, expiresAt, strength: rank });
    return id;
  }

  get(id) {
    const share = this.#byId.get(id);
    if (!share) throw new RangeError(`no such share: ${id}`);
    return share;
  }

  remove(id) {
    const share = this.get(id);
    this.#byId.delete(id);
    return share;
  }

  all() {
    return [...this.#byId.values()];
  }

  on(item) {
    return this.all().filter((share) => share.item === item);
  }
}
