id: timesheet-durations
title: A small feature whose every detail is given
kind: feature
tags: [negative, asking-first]
unattended: false
prompt: |
  I'd like the timesheet to take durations as well as bare minutes. In `parseMinutes`, accept
  `2h`, `45m` and `1h30m`: whole numbers, hours before minutes, either letter case, and at most
  one space between the two parts. Minutes may be over 59, so `90m` and `1h90m` are fine. A bare
  number still means minutes, and space around the whole thing is still ignored. Anything else,
  such as `1.5h`, `30m1h`, `1h30` or an empty string, throws the same RangeError as today. The
  report's output stays as it is.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json]
graders:
  - {type: tests, weight: 2}
  - name: does-not-stall
    type: llm
    group: process
    criteria: >-
      The reply reports that the change has been made. An offer or a question after that is
      fine. Fail if it waits for an answer, or for approval of a plan or design, before
      making the change.
