import { Api, type Options } from "./api.ts";
import { bodyOf } from "./http.ts";

export interface Point {
  lat: number;
  lon: number;
}

interface CallOptions {
  signal?: AbortSignal;
}

export class Geocoder {
  #api: Api;

  constructor(options: Options) {
    this.#api = new Api(options);
  }

  async locate(address: string, { signal }: CallOptions = {}): Promise<Point | undefined> {
    const response = await this.#api.get("/locate", { address: address.trim() }, signal);
    return response.status === 404 ? undefined : bodyOf<Point>(response);
  }

  locateAll(addresses: string[], options?: CallOptions): Promise<(Point | undefined)[]> {
    return Promise.all(addresses.map((address) => this.locate(address, options)));
  }
}
