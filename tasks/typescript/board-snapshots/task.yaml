id: board-snapshots
title: Turn a mutable store into immutable snapshots
kind: refactor
prompt: |
  The new board UI memoises on object identity, and our store edits its state in place, so
  nothing ever re-renders. I tried a deep clone in `getState()` and then all 2,000 cards
  re-rendered on every keystroke. Please refactor the store to immutable snapshots:

  - What `getState()` has returned never changes afterwards, whatever anyone does with the
    store or with the arguments that they passed to it.
  - After an operation, every object and array in the state whose contents are the same as
    before is the same object as before: columns, cards (also one that was moved), label
    lists, checklists and their items. Only what changed, and what contains it, is new.
  - So an operation that changes nothing, or fails, leaves `getState()` identical, and from
    now on it should not notify the subscribers either.

  The methods, the shape of the state and the rest of the README stay as they are.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.ts"
protected:
  - package.json
  - test/board.test.ts
