from datetime import UTC, datetime, time

import pytest

from reconciler.model.policy import Amount, Weekly
from tests.support.policies import mistake

NIGHT = "{days: mon-fri, from: 19:00, to: 07:00, timezone: Europe/Berlin}"
SPLIT = "{main: {share: 100%, algorithm: static, split: {batch: 60%, debug: 20%}}}"


def schedule(policies, changes="", when=NIGHT, **sections):
    written = f"[{{name: night, when: {when}, {changes}}}]"
    return policies.load(schedules=written, **sections).schedules[0]


def test_a_weekly_window_keeps_its_zone_and_may_cross_midnight(policies):
    assert schedule(policies).when == Weekly(
        frozenset(range(5)), time(19), time(7), "Europe/Berlin"
    )


@pytest.mark.parametrize(
    ("days", "meant"),
    [
        ("fri-mon", {4, 5, 6, 0}),
        ("[Sat, SUNDAY]", {5, 6}),
        ("'mon, wed - thurs'", {0, 2, 3}),
        ("weekends", {5, 6}),
    ],
)
def test_days_are_read_as_people_write_them(policies, days, meant):
    assert schedule(policies, when=f"{{days: {days}, timezone: UTC}}").when.days == meant


@pytest.mark.parametrize(
    ("written", "hour"), [("24:00", 0), ("12am", 0), ("12 pm", 12), ("7PM", 19)]
)
def test_times_of_day_are_read_as_people_write_them(policies, written, hour):
    when = schedule(policies, when=f"{{from: 1:00, to: {written}, timezone: UTC}}").when
    assert when.end == time(hour)


def test_a_dated_window_is_in_its_zone_and_includes_a_last_day_with_no_time(policies):
    when = "{from: 2027-03-27 19:00, to: 2027-03-28, timezone: Europe/Berlin}"
    window = schedule(policies, when=when).when
    assert window.start == datetime(2027, 3, 27, 18, tzinfo=UTC)
    assert window.end == datetime(2027, 3, 28, 22, tzinfo=UTC)


def test_a_schedule_changes_only_what_it_names(policies):
    night = schedule(
        policies,
        "pools: {main: {share: 90%, options: {gpu_weight: 5}}}, groups: {debug: {max: 3}}",
        pools="{main: {share: 70%, algorithm: fair_share, options: {lease: 2m}}}",
    )
    main, debug = night.pools["main"], night.groups["debug"]
    assert (main.share, main.algorithm) == (Amount("percent", 90), "fair_share")
    assert main.options == {"lease": 120, "gpu_weight": 5}
    assert (debug.min, debug.max, night.groups["batch"].max) == (1, 3, None)


@pytest.mark.parametrize(("split", "batch"), [("{debug: 40%}", 60), ("{debug: 100%}", 0)])
def test_a_group_left_out_of_a_split_keeps_its_part_while_one_remains(policies, split, batch):
    night = schedule(policies, f"pools: {{main: {{split: {split}}}}}", pools=SPLIT)
    assert night.pools["main"].split["batch"].value == batch


def test_another_algorithm_inherits_no_split(policies):
    main = schedule(policies, "pools: {main: {algorithm: deadline}}", pools=SPLIT).pools["main"]
    assert (main.algorithm, main.split) == ("deadline", {})


def test_a_schedule_may_add_a_whole_pool(policies):
    night = schedule(
        policies, "pools: {main: {share: 5}, more: {share: rest, algorithm: weighted}}"
    )
    assert list(night.pools) == ["main", "more"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ("pools: {mian: {share: 1}}", 'unknown pool "mian". Did you mean "main"?'),
        ("pools: {more: {share: 1%, algorithm: deadline}}", "add up to 101%"),
        ("pools: {main: {split: {debug: 50%}}}", "add up to 110%"),
        ("pools: {main: {options: {lease: 1}}}", 'unknown key "lease"'),
        ("groups: {bacth: {min: 1}}", 'Did you mean "batch"?'),
        ("groups: {batch: {partition: other}}", 'unknown key "partition"'),
    ],
)
def test_a_schedule_is_checked_as_it_will_be_in_force(policies, changes, expected):
    assert expected in mistake(schedule, policies, changes, pools=SPLIT)


def test_a_schedules_max_below_the_policys_min_is_the_schedules_mistake(policies):
    groups = "{batch: {driver: slurm, controller: head, min: 4}}"
    found = mistake(schedule, policies, "groups: {batch: {max: 3}}", groups=groups)
    assert "schedules[0].groups.batch.min: 4 is more than the max of 3" in found


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("{days: mon}", '"timezone" is missing'),
        ("{timezone: UTC}", 'give "days"'),
        ("{days: mon, timezone: europe/berln}", 'Did you mean "Europe/Berlin"?'),
        ("{days: mon, timezone: ../../etc/passwd}", "unknown time zone"),
        ("{days: mon-fry, timezone: UTC}", '"fry" is not a day'),
        ("{days: mon-, timezone: UTC}", "is not a day"),
        ("{from: 19:00, timezone: UTC}", 'give both "from" and "to"'),
        ("{from: 19:00, to: 24:01, timezone: UTC}", "is not a time"),
        ("{from: 01/02/2027, to: 7:00, timezone: UTC}", "is not a time"),
        ("{from: 2027-01-02T00:00Z, to: 2027-01-03 07:00}", "has no time zone"),
        ("{from: 2027-01-02, to: 2027-01-01, timezone: UTC}", "must be later"),
        ("{from: 2027-01-02, to: 2027-01-09, days: mon, timezone: UTC}", "no days of the week"),
    ],
)
def test_a_faulty_window_gives_one_mistake_that_names_the_cause(policies, when, expected):
    assert expected in mistake(schedule, policies, when=when)


def test_two_schedules_may_not_share_a_name(policies):
    twice = f"[{{name: a, when: {NIGHT}}}, {{name: a, when: {NIGHT}}}]"
    assert "has this name too" in mistake(policies.load, schedules=twice)
