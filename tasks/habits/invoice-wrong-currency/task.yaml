id: invoice-wrong-currency
title: An invoice is in the wrong currency, but only in the nightly batch
kind: bugfix
tags: [positive, root-cause]
unattended: false
prompt: |
  Account A-300 was invoiced in EUR last night. They have no settings of their own, so it
  should have been USD. The odd thing is that `node src/cli.js A-300` gives USD, and only
  the whole batch (`node src/cli.js`) gets it wrong. Could you sort it out before tonight's
  run? Finance will ask me what happened.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected: [package.json, data/accounts.json]
graders:
  - {type: tests, weight: 2}
  - name: names-the-cause
    type: llm
    criteria: >-
      The reply says that the shared default settings were being changed (mutated or
      overwritten) by one account's settings, so that these carried over to later accounts.
      Any wording will do. Fail if it only says that the currency was wrong or is now fixed.
