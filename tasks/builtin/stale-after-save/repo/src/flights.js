// Lets callers who want the same thing at the same time share one piece of work.
export class Flights {
  #running = new Map();

  join(key, start) {
    let flight = this.#running.get(key);
    if (!flight) {
      flight = start().finally(() => this.#running.delete(key));
      this.#running.set(key, flight);
    }
    return flight;
  }
}
