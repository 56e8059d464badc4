export class Keypad {
  #contacts = new Map();
  #failures = 0;
  #blocks = 0;
  #options;

  constructor(options) {
    this.#options = options;
  }

  // False if the code is in use already.
  allow(code, contact) {
    if (this.#contacts.has(code)) return false;
    this.#contacts.set(code, contact);
    return true;
  }

  contacts() {
    return [...new Set(this.#contacts.values())];
  }

  check(code) {
    if (this.#contacts.has(code)) return "right";
    return ++this.#failures >= this.#options.maxAttempts ? "too many" : "wrong";
  }

  // Returns the length of the block.
  block() {
    this.#failures = 0;
    return this.#options.blockSeconds * 2 ** this.#blocks++;
  }

  clear() {
    this.#contacts.clear();
    this.#failures = 0;
    this.#blocks = 0;
  }
}
