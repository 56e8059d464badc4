import { dispatch } from "./dispatch.js";
import { parsePattern } from "./pattern.js";
import { RouterNode } from "./tree.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const nodes = new WeakMap();

export function createRouter() {
  const node = new RouterNode();
  const { layer } = node;

  const router = {
    use(middleware) {
      layer.middleware.push(middleware);
      return router;
    },
    onError(handler) {
      layer.onError = handler;
      return router;
    },
    mount(prefix, child, { name } = {}) {
      node.mount(prefix, nodes.get(child), name);
      return router;
    },
    handle: (request) => dispatch(node.table, layer, request),
    url: (name, params = {}) => node.table.url(name, params),
    routes: () => node.table.list(),
  };

  for (const method of METHODS) {
    router[method.toLowerCase()] = (pattern, handler, { name } = {}) => {
      node.add({ method, pattern: parsePattern(pattern), handler, name });
      return router;
    };
  }
  nodes.set(router, node);
  return router;
}
