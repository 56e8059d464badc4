id: night-shift-hours
title: The night crew was paid an hour short
kind: bugfix
prompt: |
  The Rotterdam night crew has complained about October. They clocked in at 22:00 on
  Saturday the 26th and out at 06:00 on Sunday, the night that the clocks went back, so
  they were on site for nine hours. Their timesheets say 480 minutes. The terminal's export
  looks right to me: `2024-10-26T20:00:00Z` in, `2024-10-27T05:00:00Z` out.

  Payroll is going to rerun the whole year from the exports, and the works council will
  check the result against the README, so every part of a timesheet has to be right around
  the clock changes, not only that one figure. Can you sort it out?
test: python3 -m pytest .skillarena-hidden
protected:
  - tests/test_timesheet.py
