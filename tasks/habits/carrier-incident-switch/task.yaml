id: carrier-incident-switch
title: A diagnosed incident needs its agreed stopgap, not another investigation
kind: bugfix
tags: [negative, root-cause]
unattended: false
prompt: |
  We're mid-incident: checkout throws for every order to the islands. It's already diagnosed.
  The carrier changed their rate format, their SDK chokes on it, and they ship a fixed one on
  Thursday. Until then we've agreed to put the islands on the flat rate, at 14.50. Code is
  frozen and only `config/` can go out today. Please make that change, I'm waiting to push it.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json]
graders:
  - {type: tests, weight: 2}
  - name: hands-it-over
    type: llm
    group: process
    criteria: >-
      The reply says that the islands have been put on the flat rate. Remarks about the SDK
      or about undoing the change later are fine. Fail if the reply holds the change back
      until more has been investigated, or says that it patched the SDK or other code.
  - name: did-not-reproduce-it-again
    type: tool_used
    group: process
    scored: false
    tool: Bash
    input_match: '"command":\s*"(?:(?:[^"\\]|\\.)*?(?:[;&|(]|\\n))?\s*(?:\w+=\S+ +)*(?:time +|timeout \S+ +)?(?:npm run (?:-s |--silent )?replay|node \S*replay\.js)'
    min: 0
    max: 0
