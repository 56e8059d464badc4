from datetime import datetime
from typing import NamedTuple

from .spans import Span
from .zones import pinned


class PunchError(ValueError):
    pass


class Punch(NamedTuple):
    at: datetime
    direction: str


def parse(line, zone):
    try:
        stamp, direction = line.split()
        at = datetime.fromisoformat(stamp)
    except ValueError:
        raise PunchError(f"cannot read {line!r}") from None
    if at.tzinfo is None or direction not in ("in", "out"):
        raise PunchError(f"cannot read {line!r}")
    return Punch(pinned(at.astimezone(zone)), direction)


def stretches(lines, zone):
    """The spans from each in to its out, earliest first."""
    punches = sorted({parse(line, zone) for line in lines if line.strip()})
    for index, punch in enumerate(punches):
        if punch.direction != ("in", "out")[index % 2]:
            raise PunchError(f"unexpected {punch.direction} at {punch.at.isoformat()}")
    if len(punches) % 2:
        raise PunchError(f"no out after {punches[-1].at.isoformat()}")
    return [Span(a.at, b.at) for a, b in zip(punches[::2], punches[1::2])]
