from datetime import date

import pytest

from shiftsheet import PunchError, timesheet


def export(*times):
    """Ins and outs by turns, at UTC times in 2024."""
    return [f"2024-{at}:00Z {('in', 'out')[n % 2]}" for n, at in enumerate(times)]


def figures(lines, site="rotterdam"):
    return [(shift.worked, shift.night, shift.sunday) for shift in timesheet(lines, site).shifts]


def test_the_long_night():
    lines = export("10-26T20:00", "10-27T05:00")
    assert figures(lines) == [(540, 540, 420)]
    assert timesheet(lines, "rotterdam").weeks == {date(2024, 10, 21): 540}


def test_the_short_night_still_ends_at_six():
    assert figures(export("03-30T21:00", "03-31T06:00")) == [(540, 420, 420)]


def test_sunday_ends_at_the_sites_midnight():
    assert figures(export("10-27T16:00", "10-28T00:00")) == [(480, 180, 420)]
    assert figures(export("03-31T16:00", "04-01T00:00")) == [(480, 240, 360)]


def test_the_other_sites():
    lines = export("10-26T19:00", "10-27T06:00")
    assert figures(lines, "porto") == [(660, 540, 420)]
    assert figures(lines, "turku") == [(660, 540, 540)]


def test_a_break_that_ends_earlier_on_the_clock_than_it_began():
    lines = export("10-26T20:00", "10-27T00:45", "10-27T01:15", "10-27T05:00")
    assert figures(lines) == figures(lines[::-1]) == [(510, 510, 390)]


def test_two_punches_at_the_same_time_on_the_clock_both_count():
    lines = export("10-26T20:00", "10-27T00:10", "10-27T00:30", "10-27T01:10", "10-27T01:30", "10-27T05:00")
    assert figures(lines) == [(500, 500, 380)]


def test_a_resent_punch_in_the_repeated_hour_counts_once():
    lines = export("10-26T20:00", "10-27T01:30") + ["2024-10-27T02:30:00+01:00 out"]
    assert figures(lines) == [(330, 330, 210)]


def test_two_outs_an_hour_apart_are_an_error():
    with pytest.raises(PunchError):
        timesheet(export("10-26T20:00", "10-27T00:30") + ["2024-10-27T01:30:00Z out"], "rotterdam")


def test_a_stretch_inside_the_repeated_hour_earns_its_premiums():
    assert figures(export("10-27T00:40", "10-27T01:20")) == [(40, 40, 40)]


def test_a_spring_break_of_90_minutes_does_not_split_the_shift():
    assert figures(export("03-30T21:00", "03-31T00:30", "03-31T02:00", "03-31T04:00")) == [(330, 330, 210)]


def test_an_autumn_gap_of_120_minutes_does():
    sheet = timesheet(export("10-26T20:00", "10-26T23:45", "10-27T01:45", "10-27T05:00"), "rotterdam")
    assert [shift.worked for shift in sheet.shifts] == [225, 195]
    assert sheet.short_rests == [(date(2024, 10, 27), 120)]


def test_rest_is_real_time():
    spring = export("03-30T13:00", "03-30T21:00", "03-31T07:00", "03-31T12:00")
    assert timesheet(spring, "rotterdam").short_rests == [(date(2024, 3, 31), 600)]
    autumn = export("10-26T12:00", "10-26T20:00", "10-27T07:00", "10-27T12:00")
    assert timesheet(autumn, "rotterdam").short_rests == []


def test_start_and_end_stay_in_the_sites_time():
    (shift,) = timesheet(export("10-26T22:30", "10-27T01:30"), "rotterdam").shifts
    assert shift.day == date(2024, 10, 27)
    assert shift.start.isoformat() == "2024-10-27T00:30:00+02:00"
    assert shift.end.isoformat() == "2024-10-27T02:30:00+01:00"


def test_a_shift_just_after_midnight_belongs_to_the_new_week():
    assert timesheet(export("10-27T23:15", "10-28T03:15"), "rotterdam").weeks == {date(2024, 10, 28): 240}
