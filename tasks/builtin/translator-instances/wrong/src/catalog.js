import { find, merge } from "./tree.js";

export function createCatalog() {
  const trees = new Map();
  return {
    add(locale, messages) {
      if (!trees.has(locale)) trees.set(locale, {});
      merge(trees.get(locale), messages);
    },
    find: (locale, key) => find(trees.get(locale), key),
    reset: () => trees.clear(),
  };
}
