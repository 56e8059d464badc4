import { complete, runChain } from "./chain.js";
import { parsePattern } from "./pattern.js";
import { RouteTable } from "./table.js";

// A router's place among others. Its table has its own routes and all those mounted below it.
export class RouterNode {
  table = new RouteTable();
  layer = { middleware: [], onError: undefined };
  #routes = [];
  #mountedAt = [];

  add(route) {
    this.#accept([route]);
  }

  mount(prefix, child, name) {
    const mount = { parent: this, prefix: parsePattern(prefix).source, name };
    this.#accept(child.#routes.map((route) => child.#lift(route, mount)));
    child.#mountedAt.push(mount);
  }

  // Every router above must take the routes, or none does.
  #accept(routes) {
    const planned = new Map();
    this.#plan(routes, planned);
    const tables = [...planned].map(([node, all]) => {
      const table = new RouteTable();
      for (const route of all) table.add(route);
      return { node, all, table };
    });
    for (const { node, all, table } of tables) {
      node.#routes = all;
      node.table = table;
    }
  }

  #plan(routes, planned) {
    planned.set(this, [...(planned.get(this) ?? this.#routes), ...routes]);
    for (const mount of this.#mountedAt) {
      mount.parent.#plan(routes.map((route) => this.#lift(route, mount)), planned);
    }
  }

  // One of this router's routes, as the parent sees it.
  #lift(route, { prefix, name }) {
    const { layer } = this;
    return {
      method: route.method,
      pattern: parsePattern(prefix + route.pattern.source),
      name: name === undefined || route.name === undefined ? route.name : `${name}.${route.name}`,
      async handler(request) {
        try {
          return await runChain(layer.middleware, route.handler, request);
        } catch (error) {
          if (!layer.onError) throw error;
          return complete(await layer.onError(error, request));
        }
      },
    };
  }
}
