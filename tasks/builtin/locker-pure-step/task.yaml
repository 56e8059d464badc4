id: locker-pure-step
title: Turn a stateful machine into a pure step function
kind: refactor
prompt: |
  The new locker banks have no computer of their own, so their logic has to run in our
  stateless workers: load a row, handle one event, save the row, carry out the effects.
  Please refactor the machine so that the package also exports

      const first = initialSnapshot(options);   // the options of createLocker
      const { snapshot, effects } = step(first, { type: "deposit", ... });

  `effects` lists the driver calls that a locker would have made for that event, in order,
  as `{ call: "startTimer", args: ["door", 60] }`. `snapshot.state` is the state's name and
  the rest of its shape is up to you, but it goes into a JSON column between any two
  events, and the next worker has nothing else. A worker that loses a race runs `step`
  again on the same snapshot, so it has to be pure.

  The old banks stay on `createLocker`. Make that a thin shell over `step`, so that we have
  one set of rules. None of the behaviour may change, on either kind of bank.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/locker.test.js
