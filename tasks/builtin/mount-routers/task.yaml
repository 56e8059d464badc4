id: mount-routers
title: Mount one router inside another
kind: feature
prompt: |
  Our API is one enormous router and three teams keep colliding in it. I'd like each team
  to own a router that we plug in:

      app.mount("/orgs/:org/billing", billing, { name: "billing" });

  As far as `app` is concerned, billing's routes should be like any that were declared on
  it with the prefix in front, with all that the README says about those. With the optional
  `name`, billing's route `invoice` is `billing.invoice` to `app`; without it, just `invoice`.

  Billing's middleware and `onError` are only for requests that one of its routes ends up
  handling. They sit inside `app`'s middleware, and whatever billing doesn't deal with
  carries on outwards.

  The teams will nest routers of their own, and we serve some under both `/v1` and `/v2`.
  Plugins load late, so anything added to a router after it was mounted has to count just
  the same. And a team's tests use its router directly, so on its own it should go on
  answering as it did before it was mounted.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/router.test.js
