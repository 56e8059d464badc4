export class Timers {
  #running = new Set();
  #call;

  constructor(call) {
    this.#call = call;
  }

  start(name, seconds) {
    if (seconds === Infinity) return;
    this.#running.add(name);
    this.#call("startTimer", name, seconds);
  }

  stop(name) {
    if (this.#running.delete(name)) this.#call("stopTimer", name);
  }

  // Whether this timeout is one that we were waiting for.
  expire(name) {
    return this.#running.delete(name);
  }
}
