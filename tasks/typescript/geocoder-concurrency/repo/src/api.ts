import type { Response, Transport } from "./http.ts";
import { Limiter } from "./limiter.ts";
import { withRetries, type Sleep } from "./retry.ts";
import { Session } from "./session.ts";

export interface Options {
  transport: Transport;
  apiKey: string;
  concurrency?: number;
  sleep?: Sleep;
}

export class Api {
  #transport: Transport;
  #limiter: Limiter;
  #session: Session;
  #sleep: Sleep;

  constructor({ transport, apiKey, concurrency = 4, sleep }: Options) {
    this.#transport = transport;
    this.#limiter = new Limiter(concurrency);
    this.#session = new Session(transport, this.#limiter, apiKey);
    this.#sleep = sleep ?? ((ms) => new Promise((resolve) => setTimeout(resolve, ms)));
  }

  get(path: string, query: Record<string, string>, signal?: AbortSignal): Promise<Response> {
    const send = (token: string) =>
      this.#transport({ method: "GET", path, query, headers: { authorization: `Bearer ${token}` } });
    return this.#limiter.run(() => withRetries(() => this.#session.authorized(send), this.#sleep), signal);
  }
}
