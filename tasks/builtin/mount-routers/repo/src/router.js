import { dispatch } from "./dispatch.js";
import { parsePattern } from "./pattern.js";
import { RouteTable } from "./table.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

export function createRouter() {
  const table = new RouteTable();
  const layer = { middleware: [], onError: undefined };

  const router = {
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
      table.add({ method, pattern: parsePattern(pattern), handler, name });
      return router;
    };
  }
  return router;
}
