import { endOf, mapPosition } from "./change.js";

export class Marks {
  // Setting a mark makes a new object, so history's references to the old one go dead.
  #byName = new Map();

  set(name, position) {
    this.#byName.set(name, { position });
  }

  get(name) {
    return this.#byName.get(name)?.position;
  }

  delete(name) {
    this.#byName.delete(name);
  }

  // Moves the marks, and returns the old places of those that the inverse change can't work out.
  follow(change) {
    const displaced = [];
    for (const mark of this.#byName.values()) {
      if (mark.position > change.from && mark.position <= endOf(change)) displaced.push([mark, mark.position]);
      mark.position = mapPosition(mark.position, change);
    }
    return displaced;
  }

  // Returns a function that restores the very same objects, which history may refer to.
  checkpoint() {
    const byName = new Map(this.#byName);
    const places = [...byName.values()].map((mark) => [mark, mark.position]);
    return () => {
      this.#byName = byName;
      this.putBack(places);
    };
  }

  putBack(displaced) {
    for (const [mark, position] of displaced) mark.position = position;
  }
}
