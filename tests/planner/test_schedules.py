from dataclasses import replace
from datetime import datetime, time, timedelta

import pytest

from reconciler.model.policy import Dated, Policy, Schedule, Weekly
from reconciler.planner.state.schedules import boundaries, in_force_at
from tests.support.planning import at, make_policy, nodes, planned, static

WEEKDAYS, SUNDAY = frozenset(range(5)), frozenset({6})


def open_at(moment, **windows):
    schedules = tuple(Schedule(name, when, {}, {}) for name, when in windows.items())
    found = in_force_at(Policy({}, {}, schedules=schedules), moment)
    return found and found.name


@pytest.mark.parametrize(
    ("moment", "is_open"),
    [
        ("2027-01-04T17:59Z", False),
        ("2027-01-04T18:00Z", True),
        ("2027-01-05T05:59Z", True),
        ("2027-01-05T06:00Z", False),
        ("2027-01-09T05:00Z", True),
        ("2027-01-09T20:00Z", False),
        ("2027-01-04T02:00Z", False),
        ("2027-07-05T17:00Z", True),
    ],
)
def test_a_night_belongs_to_the_day_on_which_it_begins_in_its_own_zone(moment, is_open):
    night = Weekly(WEEKDAYS, time(19), time(7), "Europe/Berlin")
    assert bool(open_at(datetime.fromisoformat(moment), night=night)) == is_open


@pytest.mark.parametrize(
    ("day", "start", "end", "opens", "minutes"),
    [
        ("2027-03-28", time(2, 30), time(4), "01:00", 60),
        ("2027-03-28", time(1), time(2, 30), "00:00", 60),
        ("2027-10-31", time(2, 30), time(4), "00:30", 150),
        ("2027-10-31", time(2), time(2, 30), "00:00", 30),
    ],
)
def test_a_window_opens_once_when_the_clocks_change(day, start, end, opens, minutes):
    window = Weekly(SUNDAY, start, end, "Europe/Berlin")
    first = datetime.fromisoformat(f"{day}T{opens}Z")
    opened = [m for m in range(-120, 300, 10) if open_at(first + timedelta(minutes=m), w=window)]
    assert opened == list(range(0, minutes, 10))


def test_a_dated_window_wins_over_a_weekly_one():
    noon = datetime.fromisoformat("2027-01-04T12:00Z")
    always = Weekly(WEEKDAYS, time(0), time(0), "UTC")
    once = Dated(noon, noon + timedelta(hours=1))
    assert open_at(noon, always=always, once=once) == "once"
    assert open_at(once.end, always=always, once=once) == "always"


def changes(after, hours, **windows):
    schedules = tuple(Schedule(name, when, {}, {}) for name, when in windows.items())
    start = datetime.fromisoformat(after)
    found = boundaries(Policy({}, {}, schedules=schedules), start, start + timedelta(hours=hours))
    return [str(each) for each in found]


def test_boundaries_follow_the_clocks_over_a_change_of_daylight_saving():
    night = Weekly(frozenset(range(7)), time(19), time(7), "Europe/Berlin")
    assert changes("2027-03-27T12:00Z", 30, night=night) == [
        "night opens at 2027-03-27 18:00 UTC",
        "night ends at 2027-03-28 05:00 UTC",
        "night opens at 2027-03-28 17:00 UTC",
    ]


def test_whole_days_that_touch_and_windows_behind_another_make_no_boundary():
    week = Weekly(WEEKDAYS, time(), time(), "UTC")
    lunch = Weekly(WEEKDAYS, time(12), time(13), "UTC")
    found = changes("2027-01-04T01:00Z", 130, week=week, lunch=lunch)
    assert found == ["week ends at 2027-01-09 00:00 UTC"]


def test_a_note_names_the_schedule_that_is_displaced_while_it_is_open():
    states = nodes(1, "a")
    policy = make_policy(states, static(a=1))
    windows = {"day": Weekly(WEEKDAYS, time(9), time(11), "UTC"), "rush": Dated(at(0), at(9000))}
    schedules = (Schedule(*each, policy.pools, policy.groups) for each in windows.items())
    policy = replace(policy, schedules=tuple(schedules))
    (note,) = planned(policy, states).notes
    assert note.startswith("The schedule day is open too, but rush displaces it")
    assert not any(planned(policy, states, time=at(seconds)).notes for seconds in (-60, 3600))
