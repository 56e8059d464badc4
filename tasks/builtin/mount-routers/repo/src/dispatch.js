import { complete, runChain } from "./chain.js";
import { split } from "./pattern.js";
import { describe } from "./table.js";

const refuse = (status, body, headers) => ({ route: null, params: {}, handler: () => ({ status, body, headers }) });

function resolve(table, method, path) {
  let parts;
  try {
    parts = split(path).map(decodeURIComponent);
  } catch {
    return refuse(400, "Bad Request");
  }
  const { route, params, allow } = table.find(method, parts);
  if (route) return { route: describe(route), params, handler: route.handler };
  return allow.length ? refuse(405, "Method Not Allowed", { allow: allow.join(", ") }) : refuse(404, "Not Found");
}

export async function dispatch(table, layer, { method, url, headers = {}, body }) {
  const [path, ...search] = url.split("?");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  const { route, params, handler } = resolve(table, method, path);
  const request = { method, headers, body, path, query, params, route, state: {} };

  let response;
  try {
    response = await runChain(layer.middleware, handler, request);
  } catch (error) {
    response = await recover(layer.onError, error, request);
  }
  return method === "HEAD" ? { ...response, body: undefined } : response;
}

async function recover(onError, error, request) {
  try {
    if (onError) return complete(await onError(error, request));
  } catch {
    // There is nobody left to tell.
  }
  return complete({ status: 500, body: "Internal Server Error" });
}
