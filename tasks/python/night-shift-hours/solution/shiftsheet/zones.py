from datetime import datetime, timedelta, timezone, tzinfo

HOUR = timedelta(hours=1)
ZERO = timedelta(0)


def pinned(dt):
    """The same moment and wall time, at a fixed offset.

    Datetimes that share a zone are compared, hashed and subtracted by their wall time.
    With fixed offsets all of that goes by the moment.
    """
    return dt.replace(tzinfo=timezone(dt.utcoffset(), dt.tzname()), fold=0)


def _summer(year):
    """When summer time starts and ends, in naive UTC: two last Sundays, at 01:00."""
    ends = (datetime(year, month, 31, 1) for month in (3, 10))
    return [end - timedelta(days=end.isoweekday() % 7) for end in ends]


class EuropeanZone(tzinfo):
    """Behaves as zoneinfo.ZoneInfo does, for the years since 1996."""

    def __init__(self, hours, names):
        self._standard = timedelta(hours=hours)
        self._names = names

    def utcoffset(self, dt):
        return self._standard + self.dst(dt)

    def tzname(self, dt):
        return self._names[bool(self.dst(dt))]

    def dst(self, dt):
        start, end = _summer(dt.year)
        utc = dt.replace(tzinfo=None) - self._standard
        if start <= utc < start + HOUR:
            return HOUR if dt.fold else ZERO
        if end <= utc < end + HOUR:
            return ZERO if dt.fold else HOUR
        return HOUR if start <= utc < end else ZERO

    def fromutc(self, dt):
        start, end = _summer(dt.year)
        utc = dt.replace(tzinfo=None)
        if start <= utc < end:
            return dt + self._standard + HOUR
        return (dt + self._standard).replace(fold=int(end <= utc < end + HOUR))


SITES = {
    "porto": EuropeanZone(0, ("WET", "WEST")),
    "rotterdam": EuropeanZone(1, ("CET", "CEST")),
    "turku": EuropeanZone(2, ("EET", "EEST")),
}
