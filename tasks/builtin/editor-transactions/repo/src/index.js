export { indent, replaceAll, wrap } from "./commands.js";
export { Editor } from "./editor.js";
export { EditorError } from "./errors.js";
