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
      const paths = new Set([path]);
      partial = { paths, html: this.expand(text, paths, [...parents, name]) };
      this.#expanded.set(name, partial);
    }
    for (const path of partial.paths) inputs.add(path);
    return partial.html;
  }
}
