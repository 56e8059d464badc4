export { clean } from "./archive.js";
export { createLog } from "./log.js";
