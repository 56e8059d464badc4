id: backup-file
title: Back up a file whose name has a space
kind: bugfix
prompt: |
  backup.sh fails on `my notes.txt`. It should copy any file to the same name plus `.bak`.
test: sh .skillarena-hidden/test.sh
