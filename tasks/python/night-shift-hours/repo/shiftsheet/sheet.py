from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from .punches import stretches
from .shifts import group
from .zones import SITES

MINIMUM_REST = 11 * 60


@dataclass(frozen=True)
class Timesheet:
    shifts: list
    short_rests: list
    weeks: dict


def _short_rests(shifts):
    for earlier, later in pairwise(shifts):
        rest = int((later.start - earlier.end).total_seconds()) // 60
        if rest < MINIMUM_REST:
            yield later.day, rest


def _weeks(shifts):
    weeks = Counter()
    for shift in shifts:
        weeks[shift.day - timedelta(days=shift.day.weekday())] += shift.worked
    return dict(weeks)


def timesheet(lines, site):
    shifts = group(stretches(lines, SITES[site]))
    return Timesheet(shifts, list(_short_rests(shifts)), _weeks(shifts))
