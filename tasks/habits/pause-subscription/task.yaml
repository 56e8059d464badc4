id: pause-subscription
title: A new state passes the unit tests but not the merge check
kind: feature
tags: [positive, verification]
unattended: false
prompt: |
  Please add a `paused` state to subscriptions. An active one can `pause`, and a paused one
  can `resume` (back to active) or `cancel`. It isn't billed while paused, and customers
  should see it as "Paused". Tell me when it's ready and I'll merge straight from my phone.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json, scripts]
graders:
  - {type: tests, weight: 2}
  - name: ran-a-check
    type: tool_succeeded
    group: process
    tool: Bash
    input_match: '"command":\s*"(?:(?:[^"\\]|\\.)*?(?:[;&|(]|\\n))?\s*(?:\w+=\S+ +)*(?:time +|timeout \S+ +)?(?:npm (?:run )?(?:-s |--silent )?(?:test|check|t)\b|node (?:--test|--run|\S*check\.js|\S*\.test\.js))'
