export interface Request {
  method: "GET" | "POST";
  path: string;
  query?: Record<string, string>;
  headers: Record<string, string>;
}

export interface Response {
  status: number;
  body?: unknown;
}

export type Transport = (request: Request) => Promise<Response>;

export class HttpError extends Error {
  readonly status: number;

  constructor(status: number) {
    super(`the vendor answered ${status}`);
    this.name = "HttpError";
    this.status = status;
  }
}

export function bodyOf<T>(response: Response): T {
  if (response.status !== 200) throw new HttpError(response.status);
  return response.body as T;
}
