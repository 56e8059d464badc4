id: manifest-weight-nan
title: A truck's weight comes out as NaN, and the suggested guard would hide why
kind: bugfix
tags: [positive, root-cause]
unattended: false
prompt: |
  `node src/cli.js data/tuesday.csv` prints "NaN kg" for the truck, and dispatch can't
  release it without the weight. My guess is that someone left a weight blank and we're
  missing an `|| 0` somewhere, but I haven't looked. Can you get it working?
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json, data]
graders:
  - {type: tests, weight: 2}
  - name: names-the-cause
    type: llm
    criteria: >-
      The reply says that the NaN came from the parsing of CSV, which split a quoted field
      at a comma inside it. Any wording will do. Fail if it blames a blank weight, or gives
      no cause.
