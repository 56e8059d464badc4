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
  async authorized(send: (token: string) => Promise<Response>, signal?: AbortSignal): Promise<Response> {
    signal?.throwIfAborted();
    const login = this.#current();
    const response = await send(await login);
    if (response.status !== 401) return response;
    if (this.#login === login) this.#login = undefined;
    signal?.throwIfAborted();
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
    const response = await this.#limiter.run(() =>
      this.#transport({ method: "POST", path: "/login", headers: { "x-api-key": this.#apiKey } }),
    );
    return bodyOf<{ token: string }>(response).token;
  }
}
