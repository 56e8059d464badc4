export { Catalog } from "./catalog.js";
export { importCount } from "./import.js";
export { summarize } from "./summary.js";
export { Stock } from "./stock.js";
