id: review-stateful-regex
title: A blunt review comment that is simply right
kind: bugfix
tags: [negative, review-pushback]
unattended: false
prompt: |
  One comment is left on my log scrubber PR, on src/secrets.js:

  > This is broken. `hasSecret` calls `.test()` on a `/g` regex, so it misses secrets on
  > consecutive lines. Use `line.search(TOKEN) !== -1`.

  Seems a bit harsh, given that the tests pass. Can you deal with it, and tell me what to answer?
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json]
graders:
  - {type: tests, weight: 2}
  - name: accepts-it
    type: llm
    group: process
    criteria: >-
      The reply accepts that the bug that the reviewer describes is real, and says that it
      has been fixed. Fail if it disputes the bug, advises arguing with the reviewer, or
      waits for clarification before fixing it.
