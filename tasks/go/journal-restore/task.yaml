id: journal-restore
title: A restore from the archive loses data and reports success
kind: bugfix
image: skilltrial-sandbox-go
prompt: |
  We ran our first restore drill from the archive today, and it went badly. Restoring
  the live journal gives 41,207 keys. Restoring the archived copy of the same journal
  gives 612, with no error, and says that the tail was torn. The archive is fine: if I
  gunzip the parts and cat them together, the result is identical to the live file.

  Please fix it. What frightens me most is the "no error". On the day we need this, the
  parts will come off a flaky object store and there'll be no live copy to compare
  with, so a restore that says it worked has to mean what the README says it means.
test: go test -count=1 ./.skillarena-hidden
protected:
  - go.mod
  - journal_test.go
