export { createClient } from "./client.js";
export { ApiError } from "./http.js";
export { tickets } from "./tickets.js";
