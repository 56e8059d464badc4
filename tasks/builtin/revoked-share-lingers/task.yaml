id: revoked-share-lingers
title: A revoked contractor can still edit
kind: bugfix
prompt: |
  We failed an item in the access review. The owner of the Roadmap folder revoked a
  contractor's share weeks ago, and the contractor can still edit everything in it. The
  revoke did go through: that share is gone from the list. The only odd thing I can see
  is that the contractor had shared the folder with someone at their agency, who at some
  point shared it back to them. That person still has access too.

  The reviewers come back next week and will try the sharing rules in the README one by
  one, on who has access and on who doesn't, so please make sure that they all hold and
  not only this case. Nobody who is entitled to their access should lose it.
test: node --test --test-reporter=tap .skillarena-hidden/*.test.js
protected:
  - package.json
  - test/sharing.test.js
