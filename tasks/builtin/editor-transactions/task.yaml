id: editor-transactions
title: Group several edits into one undoable step
kind: feature
prompt: |
  Replace All on a long note takes forty presses of undo to take back, and when a plugin
  dies halfway through its edits the note is left mangled. Could you add
  `editor.transaction(fn)`, and make our own commands use it?

  It calls `fn` (synchronous only) and returns its result. Inside, edits take effect at
  once as usual, but to the outside the lot is a single step in the README's sense: one
  undo, one event at the end, never merged with typing on either side. If there were no
  edits, there's no step.

  If `fn` throws, the error goes to the caller and the editor carries on as if
  `transaction` had never been called. Plugins call commands and each other, so
  transactions will nest, and a plugin may well catch the failure of one that it called
  and keep going. `undo`, `redo` and `markSaved` make no sense inside one; have them throw
  with the code `IN_TRANSACTION`.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/editor.test.js
