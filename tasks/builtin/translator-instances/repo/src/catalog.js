import { find, merge } from "./tree.js";

const trees = new Map();

export function addMessages(locale, messages) {
  if (!trees.has(locale)) trees.set(locale, {});
  merge(trees.get(locale), messages);
}

export function findMessage(locale, key) {
  return find(trees.get(locale), key);
}

export function clearMessages() {
  trees.clear();
}
