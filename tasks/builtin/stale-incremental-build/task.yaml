id: stale-incremental-build
title: Watch mode serves stale pages
kind: bugfix
prompt: |
  The preview server keeps showing old content. This morning I changed the year in
  `partials/legal.html`, which the footer includes. The about page picked it up, but
  every other page kept the old year until I restarted the server. The watcher is
  fine: I logged it, and `site.update()` was called with the right path.

  The writers tell me they restart it several times a day by now, whenever the preview
  "looks off", so I doubt mine is the only way to get there. Please fix `update()` so
  that it keeps the promises in the README and nobody needs to restart again. The real
  site has about 4,000 pages on a network drive, so rebuilding everything is not an
  option.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected:
  - package.json
  - test/build.test.js
  - test/update.test.js
