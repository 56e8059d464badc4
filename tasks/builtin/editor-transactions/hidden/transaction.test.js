import assert from "node:assert/strict";
import { test } from "node:test";
import { Editor, indent, replaceAll, wrap } from "../src/index.js";

// `synced.text` is the sync service's copy.
function setup(text, options) {
  const editor = new Editor(text, options);
  const synced = { text, events: [] };
  editor.onChange(({ version, cause, changes }) => {
    synced.events.push(`${version} ${cause}`);
    for (const { from, to, text } of changes) synced.text = synced.text.slice(0, from) + text + synced.text.slice(to);
  });
  return { editor, synced };
}

function failing(editor, fn) {
  const failure = new Error("plugin died");
  const run = () =>
    editor.transaction(() => {
      fn();
      throw failure;
    });
  assert.throws(run, (error) => error === failure);
}

function undoAll(editor) {
  const texts = [];
  while (texts.length < 20 && editor.undo()) texts.push(editor.text);
  return texts;
}

test("a transaction is one step and one event, in each direction", () => {
  const { editor, synced } = setup("one two three");
  const result = editor.transaction(() => {
    editor.replace(0, 3, "1");
    assert.equal(editor.text, "1 two three");
    editor.replace(6, 11, "3333");
    editor.replace(1, 8, "-");
    assert.deepEqual(synced.events, []);
    return "done";
  });
  assert.deepEqual([result, editor.text, synced.text], ["done", "1-33", "1-33"]);
  editor.undo();
  assert.deepEqual([editor.text, synced.text, editor.dirty], ["one two three", "one two three", false]);
  editor.redo();
  assert.deepEqual([editor.text, synced.text], ["1-33", "1-33"]);
  assert.deepEqual(synced.events, ["1 edit", "2 undo", "3 redo"]);
});

test("each command is one step", () => {
  const { editor, synced } = setup("a\nb\na");
  assert.equal(replaceAll(editor, "a", "xx"), 2);
  editor.select(0, 7);
  indent(editor);
  editor.select(2, 4);
  wrap(editor, "(", ")");
  assert.equal(synced.events.length, 3);
  assert.deepEqual(undoAll(editor), ["  xx\n  b\n  xx", "xx\nb\nxx", "a\nb\na"]);
});

test("undo and redo restore the selection from either end of the transaction", () => {
  const { editor } = setup("one two");
  editor.select(1, 2);
  editor.transaction(() => {
    editor.select(4, 7);
    wrap(editor, "**", "**");
  });
  editor.undo();
  assert.deepEqual(editor.selection, { from: 1, to: 2 });
  editor.redo();
  assert.deepEqual(editor.selection, { from: 6, to: 9 });
});

test("bookmarks follow each edit and come back on every undo", () => {
  const { editor } = setup("aa keep aa end");
  const places = () => ["first", "middle", "second"].map((name) => editor.getMark(name));
  editor.setMark("first", 1);
  editor.setMark("middle", 5);
  editor.setMark("second", 9);
  replaceAll(editor, "aa", "bbbb");
  for (let round = 0; round < 2; round++) {
    assert.deepEqual(places(), [4, 7, 14]);
    editor.undo();
    assert.deepEqual(places(), [1, 5, 9]);
    editor.redo();
  }
  editor.undo();
  editor.setMark("middle", 9);
  editor.redo();
  editor.undo();
  assert.equal(editor.getMark("middle"), 9);
});

test("typing is not merged across either edge", () => {
  const { editor } = setup("");
  editor.type("a");
  editor.transaction(() => editor.type("b"));
  editor.type("c");
  assert.deepEqual(undoAll(editor), ["ab", "a", ""]);
});

test("a transaction counts once against the history limit", () => {
  const { editor } = setup("a a a a", { historyLimit: 2 });
  editor.replace(0, 0, ">");
  replaceAll(editor, "a", "b");
  assert.deepEqual(undoAll(editor), [">a a a a", "a a a a"]);
});

test("without edits there is no step", () => {
  const { editor, synced } = setup("a");
  editor.replace(0, 1, "b");
  editor.undo();
  editor.transaction(() => editor.replace(0, 1, "a"));
  replaceAll(editor, "z", "y");
  assert.deepEqual([synced.events.length, editor.dirty, editor.redo(), editor.text], [2, false, true, "b"]);
});

test("a select in a transaction without edits still ends a run of typing", () => {
  const { editor } = setup("--");
  editor.type("a");
  editor.transaction(() => editor.select(3));
  editor.type("b");
  assert.deepEqual(undoAll(editor), ["a--", "--"]);
});

test("an edit inside makes the editor dirty at once, and a failure takes that back", () => {
  const { editor } = setup("a");
  failing(editor, () => {
    assert.equal(editor.dirty, false);
    editor.type("b");
    assert.equal(editor.dirty, true);
  });
  assert.equal(editor.dirty, false);
});

test("a failure restores text, selection and bookmarks, silently", () => {
  const { editor, synced } = setup("one two three");
  editor.select(4, 7);
  for (const name of ["swallowed", "moved", "deleted"]) editor.setMark(name, 5);
  failing(editor, () => {
    editor.setMark("moved", 0);
    editor.deleteMark("deleted");
    editor.type("2");
    editor.setMark("added", 1);
  });
  assert.deepEqual([editor.text, editor.selection], ["one two three", { from: 4, to: 7 }]);
  assert.deepEqual(["swallowed", "moved", "deleted", "added"].map((name) => editor.getMark(name)), [5, 5, 5, undefined]);
  assert.deepEqual([editor.version, synced.events, editor.undo(), editor.redo()], [0, [], false, false]);
});

test("a failure costs nothing that could be undone or redone", () => {
  const { editor } = setup("", { historyLimit: 2 });
  editor.replace(0, 0, "a");
  editor.replace(1, 1, "b");
  editor.undo();
  failing(editor, () => [..."xyz"].forEach((text) => editor.replace(0, 0, text)));
  assert.deepEqual([editor.redo(), editor.text], [true, "ab"]);
  assert.deepEqual(undoAll(editor), ["a", ""]);
});

test("a failure does not end a run of typing", () => {
  const { editor } = setup("");
  editor.type("a");
  failing(editor, () => {
    editor.type("x");
    editor.select(0);
  });
  editor.type("b");
  assert.equal(editor.text, "ab");
  assert.deepEqual(undoAll(editor), [""]);
});

test("after a failure, undoing an earlier step still puts bookmarks back", () => {
  const { editor } = setup("one two three");
  editor.setMark("untouched", 5);
  editor.setMark("touched", 6);
  editor.replace(3, 7, "");
  failing(editor, () => {
    editor.setMark("touched", 0);
    editor.type("x");
  });
  editor.undo();
  assert.deepEqual([editor.getMark("untouched"), editor.getMark("touched")], [5, 6]);
});

test("a caught inner failure takes back only the inner work", () => {
  const { editor, synced } = setup("");
  editor.transaction(() => {
    editor.type("a");
    failing(editor, () => editor.type("x"));
    editor.transaction(() => editor.type("b"));
    assert.deepEqual(synced.events, []);
  });
  assert.deepEqual([editor.text, synced.text, synced.events], ["ab", "ab", ["1 edit"]]);
  assert.deepEqual(undoAll(editor), [""]);
});

test("an outer failure takes back inner successes", () => {
  const { editor, synced } = setup("a a");
  failing(editor, () => replaceAll(editor, "a", "b"));
  assert.deepEqual([editor.text, synced.events, editor.undo()], ["a a", [], false]);
});

test("undo, redo and markSaved are refused inside", () => {
  const { editor } = setup("");
  editor.transaction(() => {
    editor.transaction(() => editor.type("a"));
    for (const action of ["undo", "redo", "markSaved"]) assert.throws(() => editor[action](), { code: "IN_TRANSACTION" });
  });
  assert.deepEqual([editor.dirty, undoAll(editor)], [true, [""]]);
});

test("a listener's edit is a step of its own", () => {
  const { editor } = setup("a a");
  const stop = editor.onChange(() => {
    stop();
    editor.replace(3, 3, "!");
  });
  replaceAll(editor, "a", "b");
  assert.deepEqual(undoAll(editor), ["b b", "a a"]);
});

test("a listener's error does not take the step back", () => {
  const { editor } = setup("a a");
  const stop = editor.onChange(() => {
    throw new Error("listener died");
  });
  assert.throws(() => replaceAll(editor, "a", "b"), /listener died/);
  stop();
  assert.deepEqual([editor.text, undoAll(editor)], ["b b", ["a a"]]);
});
