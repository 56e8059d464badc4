export { RouterError } from "./errors.js";
export { createRouter } from "./router.js";
