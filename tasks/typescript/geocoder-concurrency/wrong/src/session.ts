import { bodyOf, type Response, type Transport } from "./http.ts";
import type { Limiter } from "./limiter.ts";

export class Session {
  #transport: Transport;
  #limiter: Limiter;
  #apiKey: string;
  #login: Promise<string> | undefined;

  constructor(transport: Transport, limiter: Limiter, apiKey: string) {
    this.#transport = transport;
    this.#limiter = limiter;
    this.#apiKey = apiKey;
  }

  /** Calls `send` with a token, and once more with a new one if that is refused. */
  async authorized(send: (token: string) => Promise<Response>): Promise<Response> {
    const login = this.#current();
    const response = await send(await login);
    if (response.status !== 401) return response;
    if (this.#login === login) this.#login = undefined;
    return send(await this.#current());
  }

  #current(): Promise<string> {
    this.#login ??= this.#logIn().catch((error) => {
      this.#login = undefined;
      throw error;
    });
    return this.#login;
  }

  async #logIn(): Promise<string> {
    // The caller holds a slot already, and asking for another would deadlock.
    const response = await this.#transport({ method: "POST", path: "/login", headers: { "x-api-key": this.#apiKey } });
    return bodyOf<{ token: string }>(response).token;
  }
}
