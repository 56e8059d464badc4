id: move-following-meetings
title: Move this and all following meetings
kind: feature
prompt: |
  When someone drags a recurring meeting, the UI is about to offer "this and following"
  next to "only this one". The front end is done and will call
  `calendar.moveFollowing(seriesId, date, start, { zone })`, which doesn't exist yet.
  Could you add it? Product wrote down how it should behave in the docs. Today people
  delete the series and make a new one, and lose all their one-off changes, and the
  Auckland and Los Angeles offices hand meetings to each other a lot, so it needs to be
  right for them too.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/calendar.test.js
