import { send } from "./http.js";
import { affectedBy } from "./keys.js";
import { createReader } from "./reader.js";

export function createClient({ transport, now = Date.now, freshMs = 30_000, keepMs = 300_000 }) {
  const reader = createReader(transport, { now, freshMs, keepMs });

  async function write(method, path, body) {
    try {
      return await send(transport, { method, path, query: {}, body });
    } finally {
      reader.forget(affectedBy(path));
    }
  }

  return {
    get: (path, query = {}) => reader.read(path, query),
    post: (path, body) => write("POST", path, body),
    put: (path, body) => write("PUT", path, body),
    patch: (path, body) => write("PATCH", path, body),
    delete: (path) => write("DELETE", path),
    reset: () => reader.forget(() => true),
  };
}
