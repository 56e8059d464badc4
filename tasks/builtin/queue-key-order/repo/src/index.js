export { MemoryJournal } from "./journal.js";
export { Queue } from "./queue.js";
