id: log-redaction
title: Add redaction to a structured logger
kind: feature
prompt: |
  The security review found customer passwords and card tokens in our logs, so the logger
  needs a `redact` option before the next release:

      createLogger({ sinks, redact: ["password", /token$/i] })

  I wrote down what we promised the reviewers in docs/redaction.md. They will try it against
  all the ways in which our services really log things. Could you implement it? Services that
  don't set the option must see no change.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.ts"
protected:
  - package.json
  - test/logger.test.ts
