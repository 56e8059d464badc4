export { Geocoder } from "./geocoder.ts";
export { HttpError } from "./http.ts";
export type { Request, Response, Transport } from "./http.ts";
