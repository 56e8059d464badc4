const STYLE = /\x1b\[[ -?]*[@-~]/;
const TITLE = /\x1b\][^\x1b\x07\r\n]*(?:\x07|\x1b\\)/;
const ESCAPE = new RegExp(`${STYLE.source}|${TITLE.source}|\\x1b`, "g");
const UNFINISHED = /\x1b(?:\[[ -?]*|\][^\x1b\x07\r\n]*\x1b?)?$/;

export function createEscapeFilter() {
  let held = "";
  return {
    push(input) {
      const text = held + input;
      held = UNFINISHED.exec(text)?.[0] ?? "";
      return text.slice(0, text.length - held.length).replace(ESCAPE, "");
    },
    flush() {
      const rest = held.replace(ESCAPE, "");
      held = "";
      return rest;
    },
  };
}
