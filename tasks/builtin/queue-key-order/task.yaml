id: queue-key-order
title: Jobs for one customer overtake each other
kind: bugfix
prompt: |
  The CRM sync left a customer with their old address yesterday. They changed it twice,
  so there were two jobs with the same key. The first got a 503 and went into backoff,
  the second ran straight away, and then the retry of the first overwrote it.

  That is exactly what keys are supposed to prevent. Support has a few older tickets
  that smell the same, some from days when we deployed or redrove dead jobs, and in one
  of them two workers were on the same customer at once. Please make the queue live up
  to the guarantees in its README. One stuck customer must not hold up the others, and
  the journals that production has now must still load.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/queue.test.js
