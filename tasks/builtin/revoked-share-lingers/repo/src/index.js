export { Drive, Forbidden } from "./drive.js";
