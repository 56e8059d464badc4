// Progress bars end their lines with a bare \r, so it can't wait to see whether \n follows.
export function createNewlineFilter() {
  let afterReturn = false;
  return {
    push(text) {
      const rest = afterReturn && text.startsWith("\n") ? text.slice(1) : text;
      afterReturn = text.endsWith("\r");
      return rest.replace(/\r\n?/g, "\n");
    },
    flush: () => "",
  };
}
