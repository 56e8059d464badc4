export { WikiError } from "./errors.js";
export { Wiki } from "./wiki.js";
