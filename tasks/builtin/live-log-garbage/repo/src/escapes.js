const STYLE = /\x1b\[[ -?]*[@-~]/;
const TITLE = /\x1b\][^\x1b\x07\r\n]*(?:\x07|\x1b\\)/;
const ESCAPE = new RegExp(`${STYLE.source}|${TITLE.source}|\\x1b`, "g");

export function createEscapeFilter() {
  return {
    push: (text) => text.replace(ESCAPE, ""),
    flush: () => "",
  };
}
