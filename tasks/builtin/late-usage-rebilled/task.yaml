id: late-usage-rebilled
title: Late usage is charged again every month
kind: bugfix
prompt: |
  Finance escalated this one. A collector was offline and delivered some January API
  usage in mid-February. The February invoice had an adjustment for it, which is right,
  but the March invoice has the very same adjustment again, and I expect April's will
  too. Nobody has been refunded by hand, and we can't touch invoices that went out.

  They also have a handful of other accounts where "the total for an old month doesn't
  come out at what the price list says", all of them with late or retracted events, and
  no more detail than that. Please fix it so that the next close leaves every account
  charged the way the README describes. Production will load its existing saved state.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/billing.test.js
