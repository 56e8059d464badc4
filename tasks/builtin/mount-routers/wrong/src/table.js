import { RouterError } from "./errors.js";
import { bySpecificity, fill, match } from "./pattern.js";

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

export const describe = ({ method, pattern, name }) => ({ method, pattern: pattern.source, name });

export class RouteTable {
  #routes = [];

  add(route) {
    for (const other of this.#routes) {
      if (route.name !== undefined && route.name === other.name) {
        throw new RouterError("CONFLICT", `there is already a route named ${route.name}`);
      }
      if (route.method === other.method && route.pattern.shape === other.pattern.shape) {
        throw new RouterError("CONFLICT", `${route.method} ${route.pattern.source} is taken`);
      }
    }
    this.#routes.push(route);
  }

  // Gives { route, params }, or else { allow }, which is empty if nothing has this path.
  find(method, parts) {
    const matches = this.#routes
      .map((route) => ({ route, params: match(route.pattern, parts) }))
      .filter(({ params }) => params)
      .sort((a, b) => bySpecificity(a.route.pattern, b.route.pattern));
    const best = (wanted) => matches.find(({ route }) => route.method === wanted);
    const found = best(method) ?? (method === "HEAD" ? best("GET") : undefined);
    if (found) return found;
    const allow = new Set(matches.map(({ route }) => route.method));
    if (allow.has("GET")) allow.add("HEAD");
    return { allow: [...allow].sort() };
  }

  url(name, params) {
    const route = this.#routes.find((candidate) => candidate.name === name);
    if (!route) throw new RouterError("BAD_LINK", `no route is named ${name}`);
    return fill(route.pattern, params);
  }

  all() {
    return [...this.#routes];
  }

  list() {
    return this.#routes.map(describe).sort((a, b) => compare(a.pattern, b.pattern) || compare(a.method, b.method));
  }
}
