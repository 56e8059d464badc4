id: stale-after-save
title: A saved ticket goes back to its old title
kind: bugfix
prompt: |
  Support say that when they rename a ticket, the old title sometimes comes back and
  sticks for about half a minute, so they rename it again and the customer gets two
  emails. The server has the new title the whole time; I checked. I can't make it happen
  at my desk, but the office with the bad connection gets it daily, mostly with the
  sidebar open, which polls the ticket.

  Could you track it down? The README says what the screens may rely on, and I'd like
  all of that to be true on a slow connection too. We're close to the API's rate limit,
  so please don't pay for it with requests that we don't need.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/client.test.js
