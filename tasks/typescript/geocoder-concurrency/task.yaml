id: geocoder-concurrency
title: A client ignores its concurrency limit
kind: bugfix
prompt: |
  The geocoding vendor has sent us a final warning: our contract allows 4 requests at a
  time, and during last night's address import they saw more than 300. We do pass
  `concurrency: 4`, I checked twice.

  Please make the client keep to the limit. The import is slow enough already, so it should
  use all the slots that we pay for, and the address form shares the same client and aborts
  its lookup on every keystroke. As far as I can tell the queueing has never really been
  exercised in production, so make sure that it does what the README says before we lean on it.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.ts"
protected:
  - package.json
  - test/geocoder.test.ts
