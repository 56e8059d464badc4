// Returns the number of matches.
export function replaceAll(editor, search, text) {
  return editor.transaction(() => {
    if (search === "") return 0;
    let count = 0;
    for (let at = editor.text.indexOf(search); at !== -1; at = editor.text.indexOf(search, at + text.length)) {
      editor.replace(at, at + search.length, text);
      count++;
    }
    return count;
  });
}

// Indents each line that the selection touches.
export function indent(editor) {
  editor.transaction(() => {
    const { from, to } = editor.selection;
    const lines = editor.text.split("\n");
    let end = editor.text.length;
    for (const line of lines.reverse()) {
      const start = end - line.length;
      if (start <= to && end >= from) editor.replace(start, start, "  ");
      end = start - 1;
    }
  });
}

// Surrounds the selection, and keeps the same text selected.
export function wrap(editor, open, close) {
  editor.transaction(() => {
    const { from, to } = editor.selection;
    editor.replace(to, to, close);
    editor.replace(from, from, open);
    editor.select(from + open.length, to + open.length);
  });
}
