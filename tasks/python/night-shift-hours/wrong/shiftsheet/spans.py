from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime

    @property
    def minutes(self):
        return int(self.end.timestamp() - self.start.timestamp()) // 60

    def overlap(self, other):
        """How many minutes are in both."""
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Span(start, end).minutes if start < end else 0

    def dates(self):
        day = self.start.date()
        while day <= self.end.date():
            yield day
            day += timedelta(days=1)
