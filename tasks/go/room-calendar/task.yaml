id: room-calendar
title: Room bookings change though nobody changed them
kind: bugfix
image: skilltrial-sandbox-go
prompt: |
  Reception couldn't cancel a booking this morning. The library had 9:00-10:00 and
  10:00-11:00, from two different teams. Cancelling the first gave "no such booking",
  and the list now shows 9:00-11:00 and 10:00-11:00. According to the request log,
  nobody wrote to that room in between; people only looked at it.

  A restart, which replays the log, put it right. Facilities say that's how they fix
  all the calendar's "moods": bookings that vanish, rooms that look shut when they're
  open, that kind of thing. I have no steps for those. It's all on one goroutine, so
  it isn't a race. Please get the calendar to behave as the README says, however long
  it has been running, and without changing the API.
test: go test -count=1 ./.skillarena-hidden
protected:
  - go.mod
  - rooms_test.go
