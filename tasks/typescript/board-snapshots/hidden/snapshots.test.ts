import assert from "node:assert/strict";
import { test } from "node:test";
import { Board, type State } from "../src/index.ts";

function setup() {
  const board = new Board([{ id: "todo" }, { id: "doing", limit: 2 }, { id: "done" }]);
  const checklist = [{ text: "one", done: false }, { text: "two", done: true }];
  board.addCard("todo", { id: "a", title: "A", points: 1, labels: ["bug", "ui"], checklist });
  board.addCard("todo", { id: "b", title: "B", points: 3, labels: ["ops"] });
  board.addCard("todo", { id: "c", title: "C", points: 3 });
  board.addCard("doing", { id: "d", title: "D", points: 5, labels: ["ui"] });
  board.addCard("doing", { id: "e", title: "E", points: 5 });
  const heard: State[] = [];
  board.subscribe(() => heard.push(board.getState()));
  return { board, heard };
}

// Every object and array in a state, under a name that survives a move.
function parts(state: State) {
  const found = new Map<string, unknown>([["state", state], ["columns", state.columns]]);
  for (const column of state.columns) {
    found.set(column.id, column).set(`${column.id}.cards`, column.cards);
    for (const card of column.cards) {
      found.set(card.id, card).set(`${card.id}.labels`, card.labels).set(`${card.id}.checklist`, card.checklist);
      card.checklist.forEach((item, index) => found.set(`${card.id}.${index}`, item));
    }
  }
  return found;
}

const layout = (board: Board) => board.getState().columns.map((column) => column.cards.map((card) => card.id).join(""));

// Runs an operation and checks that just the named parts, in the named columns, are new.
function expectNew(operation: (board: Board) => void, columns: string[], names: string[] = []) {
  const { board, heard } = setup();
  const before = board.getState();
  const copy = structuredClone(before);
  const old = parts(before);
  operation(board);
  assert.deepEqual(structuredClone(before), copy, "the old snapshot changed");
  const fresh = [...parts(board.getState())].filter(([name, part]) => old.get(name) !== part).map(([name]) => name);
  const containers = columns.length ? ["state", "columns", ...columns.flatMap((id) => [id, `${id}.cards`])] : [];
  assert.deepEqual(fresh.sort(), [...containers, ...names].sort());
  assert.equal(heard.length, columns.length ? 1 : 0, "notifications");
  for (const state of heard) assert.equal(state, board.getState());
  for (const card of board.getState().columns.flatMap((column) => column.cards)) {
    assert.equal(board.getCard(card.id), card);
    for (const label of card.labels) assert.ok(board.cardsWithLabel(label).includes(card));
  }
  return board;
}

const expectSame = (operation: (board: Board) => void) => expectNew(operation, []);

function abandon(board: Board, work: () => void) {
  const run = () => {
    work();
    throw new Error("abandoned");
  };
  assert.throws(() => board.batch(run), /abandoned/);
}

test("an edit renews only the card and what contains it", () => {
  const changes = { title: "New", points: undefined, labels: ["ui", "bug"] };
  const board = expectNew((b) => b.editCard("a", changes), ["todo"], ["a"]);
  assert.deepEqual([board.getCard("a")?.title, board.getCard("a")?.points], ["New", 1]);
});

test("checklist changes spare the other items", () => {
  expectNew((b) => b.setDone("a", 0, true), ["todo"], ["a", "a.checklist", "a.0"]);
  expectNew((b) => b.addItem("a", "three"), ["todo"], ["a", "a.checklist", "a.2"]);
});

test("adding and removing spare the other cards", () => {
  expectNew((b) => b.addCard("done", { id: "f", title: "F" }), ["done"], ["f", "f.labels", "f.checklist"]);
  assert.equal(expectNew((b) => b.removeCard("a"), ["todo"]).getCard("a"), undefined);
});

test("a moved card is the same object", () => {
  assert.deepEqual(layout(expectNew((b) => b.moveCard("a", "done"), ["todo", "done"])), ["bc", "de", "a"]);
});

test("moves within a column, even a full one, land where they did", () => {
  assert.deepEqual(layout(expectNew((b) => b.moveCard("a", "todo", 1), ["todo"])), ["bac", "de", ""]);
  assert.deepEqual(layout(expectNew((b) => b.moveCard("d", "doing"), ["doing"])), ["abc", "ed", ""]);
});

test("sorting leaves the old snapshot in its order", () => {
  assert.deepEqual(layout(expectNew((b) => b.sortColumn("todo"), ["todo"])), ["bca", "de", ""]);
});

test("renaming a label touches only the cards that have it", () => {
  const board = expectNew((b) => b.renameLabel("bug", "ui"), ["todo"], ["a", "a.labels"]);
  assert.deepEqual(board.getCard("a")?.labels, ["ui"]);
});

test("edits that change nothing are silent", () => {
  expectSame((b) => b.editCard("a", { title: "A", points: undefined }));
  expectSame((b) => b.editCard("a", { labels: ["ui", "bug", "ui"] }));
  expectSame((b) => b.setDone("a", 1, true));
  expectSame((b) => b.renameLabel("nothing", "ui"));
  expectSame((b) => b.renameLabel("ui", "ui"));
});

test("moves and sorts that change nothing are silent", () => {
  expectSame((b) => b.moveCard("b", "todo", 1));
  expectSame((b) => b.moveCard("c", "todo"));
  expectSame((b) => b.sortColumn("doing"));
});

test("a refused operation leaves everything identical", () => {
  expectSame((b) => assert.throws(() => b.moveCard("a", "doing"), /full/));
  expectSame((b) => assert.throws(() => b.setDone("a", 2, true), RangeError));
  expectSame((b) => assert.throws(() => b.addCard("done", { id: "a", title: "Again" }), /exists/));
});

test("a failed batch restores the very same snapshot", () => {
  const board = expectSame((b) =>
    abandon(b, () => {
      b.editCard("a", { title: "New" });
      b.removeCard("b");
      b.addCard("done", { id: "f", title: "F" });
    }),
  );
  assert.equal(board.getCard("f"), undefined);
});

test("a batch is one operation, so what it puts back is unchanged", () => {
  function thereAndBack(b: Board) {
    b.setDone("a", 0, true);
    b.moveCard("a", "done");
    b.setDone("a", 0, false);
    b.moveCard("a", "todo", 0);
  }
  expectSame((b) => b.batch(() => {}));
  expectSame((b) => b.batch(() => thereAndBack(b)));
  expectNew((b) => b.batch(() => (thereAndBack(b), b.editCard("e", { points: 0 }))), ["doing"], ["e"]);
});

test("a failed inner batch undoes only its own work", () => {
  const work = (b: Board) => {
    b.editCard("e", { title: "New" });
    abandon(b, () => b.removeCard("a"));
  };
  expectNew((b) => b.batch(() => work(b)), ["doing"], ["e"]);
});

test("a snapshot taken inside a batch shows the work so far, and stays so", () => {
  const { board } = setup();
  const seen: State[] = [];
  board.batch(() => {
    for (const title of ["First", "Second"]) {
      board.editCard("a", { title });
      seen.push(board.getState());
    }
  });
  assert.deepEqual(seen.map((state) => state.columns[0].cards[0].title), ["First", "Second"]);
});

test("arguments stay the caller's own", () => {
  const { board } = setup();
  const input = { id: "f", title: "F", labels: ["x"], checklist: [{ text: "one", done: false }] };
  board.addCard("done", input);
  const snapshot = board.getState();
  const copy = structuredClone(snapshot);
  input.labels.push("y");
  input.checklist[0].done = true;
  input.checklist.push({ text: "two", done: false });
  assert.deepEqual(structuredClone(snapshot), copy);
});
