import { posix } from "node:path";
import { WikiError } from "./errors.js";
import { LinkIndex } from "./link-index.js";
import { assertPagePath, resolveTarget } from "./paths.js";

export class Wiki {
  #pages = new Map();
  #links = new LinkIndex();
  #listeners = new Set();

  list() {
    return [...this.#pages.keys()].sort();
  }

  read(path) {
    return this.#page(path).revisions.at(-1);
  }

  history(path) {
    return [...this.#page(path).revisions];
  }

  backlinks(path) {
    return this.#links.pagesLinkingTo(path);
  }

  write(path, text) {
    assertPagePath(path);
    const page = this.#pages.get(path) ?? { revisions: [], locked: false };
    if (page.revisions.at(-1) === text) return;
    if (page.locked) throw new WikiError("LOCKED", path);
    page.revisions.push(text);
    this.#pages.set(path, page);
    this.#links.set(path, text);
    this.#notify([{ type: "write", path }]);
  }

  remove(path) {
    if (this.#page(path).locked) throw new WikiError("LOCKED", path);
    this.#pages.delete(path);
    this.#links.delete(path);
    this.#notify([{ type: "remove", path }]);
  }

  move(from, to) {
    const page = this.#page(from);
    assertPagePath(to);
    if (this.#pages.has(to)) throw new WikiError("EXISTS", to);

    const relink = (text, oldPath, newPath) =>
      text.replace(/\]\(([^\s()#]+)/g, (link, target) => {
        const destination = resolveTarget(oldPath, target);
        if (destination === null || (destination !== from && oldPath === newPath)) return link;
        const path = destination === from ? to : destination;
        return `](${encodeURI(posix.relative(posix.dirname(`/${newPath}`), `/${path}`))}`;
      });

    this.remove(from);
    this.#pages.set(to, page);
    this.write(to, relink(this.read(to), from, to));
    for (const path of this.backlinks(from)) this.write(path, relink(this.read(path), path, path));
  }

  lock(path) {
    this.#page(path).locked = true;
  }

  unlock(path) {
    this.#page(path).locked = false;
  }

  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #page(path) {
    const page = this.#pages.get(path);
    if (!page) throw new WikiError("NOT_FOUND", path);
    return page;
  }

  #notify(changes) {
    for (const listener of [...this.#listeners]) listener(changes);
  }
}
