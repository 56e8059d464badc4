id: quote-lines
title: Quote every line of the input
kind: bugfix
prompt: |
  quote.sh loses indentation. It should print every line of its input, exactly, after `> `.
test: sh .skillarena-hidden/test.sh
