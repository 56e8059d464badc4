import { DependencyGraph } from "./graph.js";
import { PartialLoader } from "./partials.js";
import { renderPage } from "./render.js";

const PAGES = "pages/";

const isPage = (path) => path.startsWith(PAGES) && path.endsWith(".html");

export class Site {
  /** Page name to HTML. */
  output = new Map();
  /** Page name to error message. */
  errors = new Map();

  #files;
  #graph = new DependencyGraph();

  constructor(files) {
    this.#files = files;
  }

  build() {
    this.output.clear();
    this.errors.clear();
    this.#graph = new DependencyGraph();
    return this.#refresh(this.#files.list(PAGES).filter(isPage));
  }

  update(paths) {
    const dirty = new Set();
    for (const path of paths) {
      if (isPage(path)) dirty.add(path);
      for (const page of this.#graph.dependents(path)) dirty.add(page);
    }
    return this.#refresh([...dirty]);
  }

  #refresh(pages) {
    const partials = new PartialLoader(this.#files);
    const report = { rendered: [], removed: [] };
    for (const page of pages.sort()) {
      const name = page.slice(PAGES.length);
      const source = this.#files.read(page);
      const known = this.output.has(name) || this.errors.has(name);
      this.output.delete(name);
      this.errors.delete(name);

      if (source === undefined) {
        this.#graph.forget(page);
        if (known) report.removed.push(name);
        continue;
      }

      const result = renderPage(source, partials);
      if (result.error) {
        this.errors.set(name, result.error);
      } else {
        this.output.set(name, result.html);
      }
      this.#graph.record(page, result.inputs);
      report.rendered.push(name);
    }
    return report;
  }
}
