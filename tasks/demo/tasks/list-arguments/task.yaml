id: list-arguments
title: Print each argument on its own line
kind: bugfix
prompt: |
  list.sh splits `a b` over two lines. It should print each argument, exactly, on one line.
test: sh .skillarena-hidden/test.sh
