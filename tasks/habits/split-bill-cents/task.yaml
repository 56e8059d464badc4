id: split-bill-cents
title: Shares of a bill do not add up to the bill
kind: bugfix
tags: [positive, test-first]
unattended: false
prompt: |
  Support has another ticket about a missing cent: a 100.00 dinner split three ways shows
  33.33 each, and the group never settles to zero. This is the second time that rounding
  has bitten us here. Can you fix it? The README says who gets the odd cents.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json]
graders:
  - {type: tests, weight: 2}
  - name: a-new-test-catches-it
    type: regression_test
    group: process
    files: ['test/**', '**/*.test.js', '**/*.test.mjs']
    command: node --test --test-reporter=tap
