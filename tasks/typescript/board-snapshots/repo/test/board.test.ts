import assert from "node:assert/strict";
import { test } from "node:test";
import { Board } from "../src/index.ts";

function setup() {
  const board = new Board([{ id: "todo" }, { id: "doing", limit: 1 }]);
  board.addCard("todo", { id: "a", title: "Sand", points: 1, labels: ["wood", "diy", "wood"] });
  board.addCard("todo", { id: "b", title: "Paint", points: 3 });
  const layout = () => board.getState().columns.map((column) => column.cards.map((card) => card.id).join(""));
  return { board, layout };
}

test("sorting, moving and the limit", () => {
  const { board, layout } = setup();
  board.sortColumn("todo");
  assert.deepEqual(layout(), ["ba", ""]);
  board.moveCard("a", "doing");
  assert.throws(() => board.moveCard("b", "doing"), /full/);
  assert.deepEqual(layout(), ["b", "a"]);
});

test("labels and checklists", () => {
  const { board } = setup();
  board.renameLabel("wood", "carpentry");
  board.addItem("a", "Buy paper");
  board.setDone("a", 0, true);
  assert.deepEqual(board.getCard("a")?.labels, ["carpentry", "diy"]);
  assert.deepEqual(board.getCard("a")?.checklist, [{ text: "Buy paper", done: true }]);
});

test("a batch notifies once", () => {
  const { board, layout } = setup();
  let calls = 0;
  board.subscribe(() => calls++);
  board.batch(() => {
    board.removeCard("a");
    board.moveCard("b", "doing");
  });
  assert.deepEqual([calls, layout()], [1, ["", "b"]]);
});
