import type { Response } from "./http.ts";

export type Sleep = (ms: number) => Promise<unknown>;

const DELAYS = [200, 400];

const isTemporary = ({ status }: Response) => status === 429 || status >= 500;

export async function withRetries(attempt: () => Promise<Response>, sleep: Sleep): Promise<Response> {
  let response = await attempt();
  for (const delay of DELAYS) {
    if (!isTemporary(response)) break;
    await sleep(delay);
    response = await attempt();
  }
  return response;
}
