export const isGroup = (node) => typeof node === "object" && node !== null;

const child = (node, name) => (isGroup(node) && Object.hasOwn(node, name) ? node[name] : undefined);

function copy(node) {
  if (!isGroup(node)) return node;
  return Object.fromEntries(Object.entries(node).map(([name, value]) => [name, copy(value)]));
}

/** Merges `source` into `target`, copying groups so that later merges never write to `source`. */
export function merge(target, source) {
  for (const [name, node] of Object.entries(source)) {
    if (isGroup(node) && isGroup(child(target, name))) merge(target[name], node);
    else target[name] = copy(node);
  }
}

/** The node at a dotted key, if any. */
export function find(tree, key) {
  return key.split(".").reduce(child, tree);
}
