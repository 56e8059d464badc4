export { createLocker } from "./locker.js";
export { initialSnapshot, step } from "./step.js";
