from datetime import datetime, time, timedelta

from .spans import Span

SUNDAY = 6


def _window(day, hour, hours, zone):
    start = datetime.combine(day, time(hour), zone)
    return Span(start, start + timedelta(hours=hours))


def night_minutes(span):
    zone = span.start.tzinfo
    evenings = [span.start.date() - timedelta(days=1), *span.dates()]
    return sum(span.overlap(_window(day, 22, 8, zone)) for day in evenings)


def sunday_minutes(span):
    zone = span.start.tzinfo
    sundays = [day for day in span.dates() if day.weekday() == SUNDAY]
    return sum(span.overlap(_window(day, 0, 24, zone)) for day in sundays)
