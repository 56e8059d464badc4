id: wiki-move-page
title: Move a wiki page without breaking links
kind: feature
prompt: |
  We're reorganising the handbook next week, and today the only way to move a page is
  to write a copy and remove the original, which loses its history and breaks links.
  Could you add `wiki.move(from, to)`?

  The page should end up at `to` with its history, and `from` should be gone. Links to
  it must follow it, and its own links must still lead where they did, even those that
  lead to an image or to a page nobody has written yet. Moving a page that doesn't
  exist is `NOT_FOUND`; moving onto one that does, itself included, is `EXISTS`.

  Authors review every diff, so change no more text than you have to. Otherwise it
  should behave like any other operation on the wiki; `docs/` has the house rules.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected:
  - package.json
  - test/links.test.js
  - test/wiki.test.js
