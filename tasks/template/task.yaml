# yaml-language-server: $schema=../task.schema.json
id: template
title: February has the wrong length in 1900
kind: bugfix
# Give the symptom, as a colleague would, and not the cause or the file.
prompt: |
  daysIn(1900, 2) returns 29. Please fix it.
# hidden/ is copied to .skillarena-hidden/ once the agent has ended.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected: [package.json]
