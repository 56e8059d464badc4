from datetime import datetime, time, timedelta

from .spans import Span
from .zones import pinned

SUNDAY = 6


def _window(day, hour, hours, zone):
    start = datetime.combine(day, time(hour), zone)
    return Span(pinned(start), pinned(start + timedelta(hours=hours)))


def night_minutes(span, zone):
    evenings = [span.start.date() - timedelta(days=1), *span.dates()]
    return sum(span.overlap(_window(day, 22, 8, zone)) for day in evenings)


def sunday_minutes(span, zone):
    sundays = [day for day in span.dates() if day.weekday() == SUNDAY]
    return sum(span.overlap(_window(day, 0, 24, zone)) for day in sundays)
