import { Cache } from "./cache.js";
import { Flights } from "./flights.js";
import { send } from "./http.js";
import { keyOf } from "./keys.js";

export function createReader(transport, options) {
  const cache = new Cache(options);
  const flights = new Flights();
  let epoch = 0;

  function load(key, request) {
    const started = epoch;
    return flights.join(`${started}:${key}`, async () => {
      const value = await request();
      if (started === epoch) cache.store(key, value);
      return value;
    });
  }

  return {
    async read(path, query) {
      const key = keyOf(path, query);
      const request = () => send(transport, { method: "GET", path, query });
      const cached = cache.lookup(key);
      if (cached && !cached.fresh) load(key, request).catch(() => {});
      return structuredClone(cached ? cached.value : await load(key, request));
    },

    forget(matches) {
      epoch++;
      cache.drop(matches);
    },
  };
}
