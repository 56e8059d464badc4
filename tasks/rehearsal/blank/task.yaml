id: blank
title: An empty repository, to see what loads
kind: feature
prompt: Look around, and change nothing.
test: "true"
