from dataclasses import dataclass
from datetime import date, datetime, timedelta

from .premiums import night_minutes, sunday_minutes

NEW_SHIFT_AFTER = timedelta(minutes=120)


@dataclass(frozen=True)
class Shift:
    day: date
    start: datetime
    end: datetime
    worked: int
    night: int
    sunday: int


def _shift(spans):
    return Shift(
        day=spans[0].start.date(),
        start=spans[0].start,
        end=spans[-1].end,
        worked=sum(span.minutes for span in spans),
        night=sum(map(night_minutes, spans)),
        sunday=sum(map(sunday_minutes, spans)),
    )


def group(spans):
    groups = []
    for span in spans:
        if groups and span.start < groups[-1][-1].end + NEW_SHIFT_AFTER:
            groups[-1].append(span)
        else:
            groups.append([span])
    return [_shift(spans) for spans in groups]
