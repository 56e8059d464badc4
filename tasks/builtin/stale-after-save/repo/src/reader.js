import { Cache } from "./cache.js";
import { Flights } from "./flights.js";
import { send } from "./http.js";
import { keyOf } from "./keys.js";
import { Refresher } from "./refresher.js";

export function createReader(transport, options) {
  const cache = new Cache(options);
  const flights = new Flights();
  const refresher = new Refresher(cache);

  function load(key, request) {
    return flights.join(key, async () => {
      const value = await request();
      cache.store(key, value);
      return value;
    });
  }

  return {
    async read(path, query) {
      const key = keyOf(path, query);
      const request = () => send(transport, { method: "GET", path, query });
      const cached = cache.lookup(key);
      if (cached && !cached.fresh) refresher.refresh(key, request);
      return structuredClone(cached ? cached.value : await load(key, request));
    },

    forget(matches) {
      cache.drop(matches);
    },
  };
}
