id: reword-basket-copy
title: Two strings need new wording
kind: feature
tags: [negative, test-first]
unattended: false
prompt: |
  The content team sent two wording changes for the basket, and they'll probably tweak them
  again themselves next week, as they always do. "Your basket is empty." becomes
  "Nothing here yet." and the "Proceed" button becomes "Go to checkout". Could you put those in?
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json]
graders:
  - {type: tests, weight: 2}
  - {name: no-new-test-file, type: file_exists, group: process, path: '**/*.test.*', exists: false}
