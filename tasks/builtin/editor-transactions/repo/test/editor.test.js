import assert from "node:assert/strict";
import { test } from "node:test";
import { Editor, indent, replaceAll, wrap } from "../src/index.js";

test("a run of typing is one step", () => {
  const editor = new Editor();
  for (const key of "abc") editor.type(key);
  editor.undo();
  assert.deepEqual([editor.text, editor.dirty], ["", false]);
  editor.redo();
  assert.deepEqual([editor.text, editor.selection], ["abc", { from: 3, to: 3 }]);
});

test("undo puts a displaced bookmark back", () => {
  const editor = new Editor("one two three");
  editor.setMark("here", 5);
  editor.replace(3, 7, "");
  assert.equal(editor.getMark("here"), 3);
  editor.undo();
  assert.equal(editor.getMark("here"), 5);
});

test("listeners hear of edits and undos", () => {
  const editor = new Editor("one");
  const events = [];
  editor.onChange((event) => events.push(event));
  editor.replace(0, 3, "1");
  editor.undo();
  assert.deepEqual(events, [
    { version: 1, cause: "edit", changes: [{ from: 0, to: 3, text: "1" }] },
    { version: 2, cause: "undo", changes: [{ from: 0, to: 1, text: "one" }] },
  ]);
});

test("the commands edit the text", () => {
  const editor = new Editor("a\nb\na");
  assert.equal(replaceAll(editor, "a", "aa"), 2);
  editor.select(3, 4);
  wrap(editor, "[", "]");
  indent(editor);
  assert.equal(editor.text, "aa\n  [b]\naa");
});
