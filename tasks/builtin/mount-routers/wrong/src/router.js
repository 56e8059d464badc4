import { runChain } from "./chain.js";
import { dispatch } from "./dispatch.js";
import { parsePattern } from "./pattern.js";
import { RouteTable } from "./table.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const internals = new WeakMap();

export function createRouter() {
  const table = new RouteTable();
  const layer = { middleware: [], onError: undefined };

  const listeners = [];

  function add(route) {
    table.add(route);
    for (const listener of listeners) listener(route);
  }

  const router = {
    mount(prefix, child, { name } = {}) {
      const inner = internals.get(child);
      const adopt = (route) =>
        add({
          method: route.method,
          pattern: parsePattern(prefix + route.pattern.source),
          name: name && route.name ? `${name}.${route.name}` : route.name,
          handler: (request) =>
            runChain(inner.layer.middleware, route.handler, request).catch((error) => {
              if (!inner.layer.onError) throw error;
              return inner.layer.onError(error, request);
            }),
        });
      inner.table.all().forEach(adopt);
      inner.listeners.push(adopt);
      return router;
    },
    use(middleware) {
      layer.middleware.push(middleware);
      return router;
    },
    onError(handler) {
      layer.onError = handler;
      return router;
    },
    handle: (request) => dispatch(table, layer, request),
    url: (name, params = {}) => table.url(name, params),
    routes: () => table.list(),
  };

  for (const method of METHODS) {
    router[method.toLowerCase()] = (pattern, handler, { name } = {}) => {
      add({ method, pattern: parsePattern(pattern), handler, name });
      return router;
    };
  }
  internals.set(router, { table, layer, listeners });
  return router;
}
