// Lets callers who want the same thing at the same time share one piece of work.
export class Flights {
  #running = new Map();

  // `keep` is given the result, unless the flight was dropped in the meantime.
  join(key, start, keep) {
    if (this.#running.has(key)) return this.#running.get(key);
    const land = () => this.#running.get(key) === flight && this.#running.delete(key);
    const flight = start().then(
      (value) => {
        if (land()) keep(value);
        return value;
      },
      (error) => {
        land();
        throw error;
      },
    );
    this.#running.set(key, flight);
    return flight;
  }

  // Those who have joined still get their answer, but nobody else will.
  drop(matches) {
    for (const key of this.#running.keys()) {
      if (matches(key)) this.#running.delete(key);
    }
  }
}
