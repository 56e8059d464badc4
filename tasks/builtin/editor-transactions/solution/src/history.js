// A step is { edits, before, after }: a list of { change, displaced }, and two selections.
export class History {
  #done = [];
  #undone = [];
  #limit;
  #typing = false;
  // A point in history is named by the step that led to it.
  #origin = {};
  #saved = this.#origin;

  constructor(limit) {
    this.#limit = limit;
  }

  get #current() {
    return this.#done.at(-1) ?? this.#origin;
  }

  get dirty() {
    return this.#current !== this.#saved;
  }

  record(step, typing) {
    this.#undone = [];
    if (typing && this.#typing && this.#done.length > 0) {
      const last = this.#done.at(-1);
      const [edit] = last.edits;
      edit.change = { ...edit.change, inserted: edit.change.inserted + step.edits[0].change.inserted };
      last.after = step.after;
    } else {
      this.#done.push(step);
      if (this.#done.length > this.#limit) this.#origin = this.#done.shift();
    }
    this.#typing = typing;
  }

  endRun() {
    this.#typing = false;
  }

  markSaved() {
    this.endRun();
    this.#saved = this.#current;
  }

  back() {
    return this.#move(this.#done, this.#undone);
  }

  forward() {
    return this.#move(this.#undone, this.#done);
  }

  #move(source, target) {
    this.endRun();
    const step = source.pop();
    if (step) target.push(step);
    return step;
  }
}
