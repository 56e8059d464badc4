import { linkTargets } from "./markdown.js";
import { resolveTarget } from "./paths.js";

/** Where each page's links lead. */
export class LinkIndex {
  #destinations = new Map();

  set(page, text) {
    const paths = linkTargets(text).map((target) => resolveTarget(page, target));
    this.#destinations.set(page, new Set(paths.filter((path) => path !== null && path !== page)));
  }

  delete(page) {
    this.#destinations.delete(page);
  }

  pagesLinkingTo(path) {
    return [...this.#destinations]
      .filter(([, destinations]) => destinations.has(path))
      .map(([page]) => page)
      .sort();
  }
}
