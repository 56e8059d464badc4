import { findPartial } from "./lookup.js";
import { TemplateError, replaceIncludes } from "./template.js";

/** Expands includes. One loader serves all the pages of one build or update. */
export class PartialLoader {
  #files;
  #texts = new Map();

  constructor(files) {
    this.#files = files;
  }

  /** Returns `text` with its includes expanded, adding the paths tried to `inputs`. */
  expand(text, inputs, parents = []) {
    return replaceIncludes(text, (name) => this.#include(name, inputs, parents));
  }

  #include(name, inputs, parents) {
    if (parents.includes(name)) {
      throw new TemplateError(`include loop: ${[...parents, name].join(" > ")}`);
    }
    const { text } = findPartial({ read: (path) => this.#read(path, inputs) }, name);
    return this.expand(text, inputs, [...parents, name]);
  }

  // A path with no file is an input too: creating the file changes the page.
  #read(path, inputs) {
    inputs.add(path);
    if (!this.#texts.has(path)) this.#texts.set(path, this.#files.read(path));
    return this.#texts.get(path);
  }
}
