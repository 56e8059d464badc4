import { applyTo, invert, mapPosition, toPublic } from "./change.js";
import { EditorError } from "./errors.js";
import { History } from "./history.js";
import { Marks } from "./marks.js";

export class Editor {
  #text;
  #selection = { from: 0, to: 0 };
  #version = 0;
  #marks = new Marks();
  #history;
  #listeners = new Set();
  // The outermost open transaction. History hears nothing of it until it succeeds.
  #open = null;

  constructor(text = "", { historyLimit = 100 } = {}) {
    this.#text = text;
    this.#history = new History(historyLimit);
  }

  get text() {
    return this.#text;
  }

  get selection() {
    return { ...this.#selection };
  }

  get version() {
    return this.#version;
  }

  get dirty() {
    return this.#history.dirty || this.#open?.edits.length > 0;
  }

  select(from, to = from) {
    this.#check(from, to);
    this.#selection = { from, to };
    if (this.#open) this.#open.selected = true;
    else this.#history.endRun();
  }

  replace(from, to, text) {
    this.#edit(from, to, text, false);
  }

  type(text) {
    this.#edit(this.#selection.from, this.#selection.to, text, true);
  }

  transaction(fn) {
    const outer = this.#open;
    const open = outer ?? { edits: [], selected: false };
    const start = { text: this.#text, selection: this.#selection, edits: open.edits.length, selected: open.selected };
    const restoreMarks = this.#marks.checkpoint();
    let result;
    this.#open = open;
    try {
      result = fn();
    } catch (error) {
      this.#text = start.text;
      this.#selection = start.selection;
      restoreMarks();
      open.edits.length = start.edits;
      open.selected = start.selected;
      throw error;
    } finally {
      this.#open = outer;
    }
    if (!outer) {
      if (open.selected) this.#history.endRun();
      if (open.edits.length > 0) this.#commit(open.edits, start.selection, false);
    }
    return result;
  }

  undo() {
    this.#refuseInTransaction("undo");
    const step = this.#history.back();
    if (!step) return false;
    const changes = [];
    for (const edit of step.edits.toReversed()) {
      const change = invert(edit.change);
      this.#apply(change);
      this.#marks.putBack(edit.displaced);
      changes.push(change);
    }
    this.#selection = step.before;
    this.#announce("undo", changes);
    return true;
  }

  redo() {
    this.#refuseInTransaction("redo");
    const step = this.#history.forward();
    if (!step) return false;
    for (const edit of step.edits) edit.displaced = this.#apply(edit.change);
    this.#selection = step.after;
    this.#announce("redo", step.edits.map((edit) => edit.change));
    return true;
  }

  markSaved() {
    this.#refuseInTransaction("markSaved");
    this.#history.markSaved();
  }

  setMark(name, position) {
    this.#check(position, position);
    this.#marks.set(name, position);
  }

  getMark(name) {
    return this.#marks.get(name);
  }

  deleteMark(name) {
    this.#marks.delete(name);
  }

  onChange(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #check(from, to) {
    if (!Number.isInteger(from) || !Number.isInteger(to) || from < 0 || to < from || to > this.#text.length) {
      throw new EditorError("BAD_RANGE", `${from}..${to} is not in the text`);
    }
  }

  #edit(from, to, inserted, typed) {
    this.#check(from, to);
    const change = { from, removed: this.#text.slice(from, to), inserted };
    if (change.removed === inserted) return;
    const before = this.#selection;
    const displaced = this.#apply(change);
    const caret = from + inserted.length;
    this.#selection = typed
      ? { from: caret, to: caret }
      : { from: mapPosition(before.from, change), to: mapPosition(before.to, change) };
    if (this.#open) this.#open.edits.push({ change, displaced });
    else this.#commit([{ change, displaced }], before, typed && from === to);
  }

  #commit(edits, before, typing) {
    this.#history.record({ edits, before, after: this.#selection }, typing);
    this.#announce("edit", edits.map((edit) => edit.change));
  }

  #refuseInTransaction(action) {
    if (this.#open) throw new EditorError("IN_TRANSACTION", `${action}() is not allowed in a transaction`);
  }

  #apply(change) {
    this.#text = applyTo(this.#text, change);
    return this.#marks.follow(change);
  }

  #announce(cause, changes) {
    const event = { version: ++this.#version, cause, changes: changes.map(toPublic) };
    for (const listener of [...this.#listeners]) listener(event);
  }
}
