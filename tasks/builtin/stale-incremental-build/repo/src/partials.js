import { findPartial } from "./lookup.js";
import { TemplateError, replaceIncludes } from "./template.js";

/** Expands includes. One loader serves all the pages of one build or update. */
export class PartialLoader {
  #files;
  #expanded = new Map();

  constructor(files) {
    this.#files = files;
  }

  /** Returns `text` with its includes expanded, adding the paths used to `inputs`. */
  expand(text, inputs, parents = []) {
    return replaceIncludes(text, (name) => this.#include(name, inputs, parents));
  }

  #include(name, inputs, parents) {
    if (parents.includes(name)) {
      throw new TemplateError(`include loop: ${[...parents, name].join(" > ")}`);
    }
    let partial = this.#expanded.get(name);
    if (!partial) {
      const { path, text } = findPartial(this.#files, name);
      partial = { path, html: this.expand(text, inputs, [...parents, name]) };
      this.#expanded.set(name, partial);
    }
    inputs.add(partial.path);
    return partial.html;
  }
}
