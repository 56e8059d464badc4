id: streaming-log-query
title: Make an eager query library stream
kind: refactor
prompt: |
  logsift loads the whole log and then builds a new list at every step, and the gateway's
  logs have outgrown the box. Please refactor it to stream, with the same public API:

  - Building a query reads nothing. The logs are read when someone asks for results, afresh
    each time, so a saved query sees lines that were appended since.
  - A row is not kept once it has been passed on, except where a step can't work otherwise
    (`sort`, the current run of `runs`).
  - Nothing is read beyond what the answer needs. `first()` or `limit(10)` on a huge log
    should stop at the last line that it uses, and not open the next file.

  Errors that come from the data or from a callback will now surface when results are asked
  for, and that's fine. Everything else in the README still has to hold: the on-call
  dashboards build their queries once at start-up and run them all day.
test: python3 -m pytest .skillarena-hidden
protected:
  - tests/test_query.py
