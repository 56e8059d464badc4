export { Calendar } from "./calendar.js";
export { NotFound, RoomConflict } from "./errors.js";
