export const isGroup = (node) => typeof node === "object" && node !== null;

const child = (node, name) => (isGroup(node) && Object.hasOwn(node, name) ? node[name] : undefined);

/** Merges `source` into `target`, group by group. */
export function merge(target, source) {
  for (const [name, node] of Object.entries(source)) {
    if (isGroup(node) && isGroup(child(target, name))) merge(target[name], node);
    else target[name] = node;
  }
}

/** The node at a dotted key, if any. */
export function find(tree, key) {
  return key.split(".").reduce(child, tree);
}
