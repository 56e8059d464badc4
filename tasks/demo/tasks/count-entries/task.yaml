id: count-entries
title: Count the entries of a folder
kind: bugfix
prompt: |
  count.sh counts `my notes.txt` twice. It should print how many visible entries a folder has.
test: sh .skillarena-hidden/test.sh
