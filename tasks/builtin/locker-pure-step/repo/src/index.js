export { createLocker } from "./locker.js";
