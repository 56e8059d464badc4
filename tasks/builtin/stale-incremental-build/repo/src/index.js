export { MemoryFiles } from "./files.js";
export { Site } from "./site.js";
