from datetime import date

import pytest

from shiftsheet import PunchError, timesheet


def test_a_night_shift_with_a_break():
    lines = ["2024-06-08T19:00Z in", "2024-06-09T00:00Z out", "2024-06-09T00:30Z in", "2024-06-09T05:00Z out"]
    (shift,) = timesheet(lines, "rotterdam").shifts
    assert (shift.day, shift.worked, shift.night, shift.sunday) == (date(2024, 6, 8), 570, 450, 390)
    assert shift.start.isoformat() == "2024-06-08T21:00:00+02:00"


def test_rests_and_weeks():
    lines = ["2024-01-07T14:00Z in", "2024-01-07T22:00Z out", "2024-01-08T07:00Z in", "2024-01-08T11:00Z out"]
    sheet = timesheet(lines, "porto")
    assert sheet.short_rests == [(date(2024, 1, 8), 540)]
    assert sheet.weeks == {date(2024, 1, 1): 480, date(2024, 1, 8): 240}


def test_resent_and_unordered_punches():
    lines = ["2024-06-03T14:00Z out", "2024-06-03T06:00Z in", "2024-06-03T09:00+03:00 in"]
    assert [shift.worked for shift in timesheet(lines, "turku").shifts] == [480]


def test_a_missing_out():
    with pytest.raises(PunchError):
        timesheet(["2024-06-03T06:00Z in"], "porto")
