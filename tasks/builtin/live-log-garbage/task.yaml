id: live-log-garbage
title: The live build log differs from the archived one
kind: bugfix
prompt: |
  People keep sending me screenshots of junk in the live build log: bits like `[32m` in
  front of a test name, or a couple of question-mark diamonds where the tick should be.
  By the time I open the same job, it has been archived and looks perfect. It's mostly
  busy jobs, and never the same line twice.

  I'd been treating it as cosmetic, but yesterday's screenshot had half a deploy token
  in it, which we have since rotated. Please make the live log do what the README says
  it does. It has to stay live, though: people watch the progress dots to tell whether
  a job has hung.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/log.test.js
