from dataclasses import replace

import pytest

from reconciler.model.policy import Guards, Lifetime
from reconciler.model.snapshot import Lease
from tests.support.planning import (
    at,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    routes,
    running,
    static,
    targets,
)

MIXED = {"deadline": pool("deadline", "70%"), "fair": pool("fair_share", "30%")}
FLOOD = job(1, "a", user="hog", count=10_000, deadline=at(600))
LIGHT = job(2, "b", user="light", count=500)


def plan_for(pools, states, jobs, groups=("a", "b"), **fields):
    return planned(make_policy(states, pools, groups, **fields), states, jobs)


@pytest.mark.parametrize("state", ["idle", "busy"])
def test_a_flood_of_urgent_jobs_leaves_a_second_user_the_fair_share_pool(state):
    states = nodes(100, "a", state)
    work = running(states, user="hog", deadline=at(600)) if state == "busy" else []
    jobs = [*work, FLOOD, LIGHT]
    assert targets(plan_for(MIXED, states, jobs)) == {"a": 70, "b": 30}
    assert targets(plan_for(pool("deadline"), states, jobs)) == {"a": 100, "b": 0}


@pytest.mark.parametrize("listed", [True, False])
def test_the_deadline_pool_never_drains_back_what_fair_share_gave(listed):
    hog, light = nodes(70, "a", "busy"), nodes(30, "b", "busy")
    work = running(hog, user="hog", deadline=at(600)) + running(light, user="light")
    assert plan_for(MIXED, hog + light, [*(work if listed else []), FLOOD, LIGHT]).moves == ()


def test_the_deadline_pool_drains_back_what_fair_share_had_borrowed():
    states = nodes(10, "b", "busy")
    jobs = [*running(states, user="light"), FLOOD, LIGHT]
    assert targets(plan_for(MIXED, states, jobs)) == {"a": 7, "b": 3}


def test_running_work_that_names_no_node_still_counts_for_its_user():
    states = nodes(10, "a", "busy")
    work = replace(FLOOD, state="running", count=10)
    assert targets(plan_for(MIXED, states, [work, FLOOD, LIGHT])) == {"a": 7, "b": 3}


def test_users_are_levelled_from_their_running_work():
    busy = nodes(4, "a", "busy")
    jobs = [*running(busy, user="hog"), FLOOD, LIGHT]
    assert targets(plan_for(pool("fair_share"), busy + nodes(8), jobs)) == {"a": 6, "b": 6}


def test_weights_set_what_a_user_is_charged():
    states = nodes(12, gpus=1)
    jobs = [replace(FLOOD, gpus=1), replace(LIGHT, gpus=0)]
    options = {"cpu_weight": 1, "gpu_weight": 16_000}
    assert targets(plan_for(pool("fair_share", options=options), states, jobs)) == {"a": 3, "b": 9}


def test_no_drain_reverses_the_order_of_two_users():
    hog, light = nodes(3, "a", "busy"), nodes(2, "b", "busy")
    jobs = [*running(hog, user="hog"), *running(light, user="light"), FLOOD, LIGHT]
    assert plan_for(pool("fair_share"), hog + light, jobs).moves == ()


@pytest.mark.parametrize(
    ("width", "waited", "drains"), [(3, 0, True), (5, 0, False), (5, 25 * 3600, True)]
)
def test_a_job_wider_than_its_users_share_drains_only_once_overdue(width, waited, drains):
    busy = nodes(10, "a", "busy")
    wide = job(2, "b", user="light", nodes=width, submitted=at(-waited))
    jobs = [*running(busy, user="hog", deadline=at(600)), FLOOD, wide]
    assert bool(plan_for(MIXED, busy, jobs).moves) == drains


def test_of_two_users_who_run_nothing_the_one_who_asks_for_less_goes_first():
    flood = replace(FLOOD, submitted=at(-3600))
    assert targets(plan_for(pool("fair_share"), nodes(1), [flood, LIGHT])) == {"a": 0, "b": 1}


def crowd(users, width):
    """Users who each wait in group a with wide jobs."""
    return [
        job(f"crowd{number}", "a", user=f"crowd{number}", nodes=width, count=9)
        for number in range(users)
    ]


def test_a_crowd_of_wider_jobs_does_not_keep_a_user_from_draining_for_their_job():
    busy = nodes(20, "a", "busy")
    work = running(busy, user="hog", deadline=at(600))
    wide = job(2, "b", user="light", nodes=4)
    result = plan_for(pool("fair_share"), busy, [*work, *crowd(9, 16), wide])
    assert routes(result.moves) == {("a", "b"): 4}


def test_nodes_that_refuse_a_wide_job_still_yield_to_a_narrow_one():
    few, many = nodes(3, "a", "busy"), nodes(12, "c", "busy")
    work = running(few, user="few", deadline=at(9000)) + running(many, user="hog", deadline=at(0))
    wide = job(1, "b", user="wide", nodes=4)
    narrow = replace(LIGHT, count=40)
    result = plan_for(pool("fair_share"), few + many, [*work, wide, narrow], ("a", "b", "c"))
    assert routes(result.moves)["a", "b"] == 1


@pytest.mark.parametrize(("width", "drained"), [(5, 5), (6, 0)])
def test_a_wide_job_drains_nothing_unless_heavier_users_can_spare_all_of_it(width, drained):
    busy = nodes(10, "a", "busy")
    wide = job(2, "b", user="light", nodes=width, submitted=at(-25 * 3600))
    jobs = [*running(busy, user="hog"), wide]
    assert len(plan_for(pool("fair_share"), busy, jobs).moves) == drained


@pytest.mark.parametrize(("width", "drained"), [(7, 7), (8, 0)])
def test_beside_fair_share_a_wide_urgent_job_drains_all_that_it_lacks_or_nothing(width, drained):
    """Part of it would go back to the other user once idle, and be drained again."""
    busy = nodes(10, "b", "busy")
    wide = job(1, "a", user="hog", nodes=width, deadline=at(-60))
    assert len(plan_for(MIXED, busy, [*running(busy, user="light"), wide, LIGHT]).moves) == drained


def test_a_lease_is_safe_until_it_lapses_and_then_stays_if_nobody_waits():
    leased = nodes(3, "a", "busy", lease=Lease("hog", at(1)))
    lapsed = nodes(1, "a", "busy", prefix="lapsed", lease=Lease("hog", at(0)))
    work = running(leased + lapsed, user="hog")
    assert moved(plan_for(pool("fair_share"), leased + lapsed, [*work, LIGHT])) == {"lapsed1": "b"}
    assert plan_for(pool("fair_share"), leased + lapsed, work).moves == ()


@pytest.mark.parametrize(
    ("lifetime", "min_stay", "seconds"),
    [
        (None, None, 60),
        (Lifetime(seconds=20), None, 20),
        (Lifetime(seconds=900), None, 60),
        (Lifetime(jobs=5), None, 400),
        (Lifetime(seconds=20), 300, 300),
    ],
)
def test_a_lease_follows_the_groups_lifetime_and_min_stay(lifetime, min_stay, seconds):
    groups, guards = {"b": {"lifetime": lifetime}}, Guards(min_stay=min_stay)
    jobs = [replace(LIGHT, runtime_s=400)]
    [move] = plan_for(pool("fair_share"), nodes(1), jobs, groups, guards=guards).moves
    assert move.lease == Lease("light", at(seconds))


@pytest.mark.parametrize(("lend", "expected"), [(True, 10), (False, 7)])
def test_an_unused_share_is_lent_unless_the_pool_says_no(lend, expected):
    pools = MIXED | {"fair": pool("fair_share", "30%", groups=("b",), lend=lend)}
    assert targets(plan_for(pools, nodes(10), [FLOOD]))["a"] == expected


def test_a_pool_calls_in_its_loan_and_no_more():
    pools = {
        "deadline": pool("deadline", "70%", groups=("a",)),
        "fair": pool("fair_share", "30%", groups=("b",)),
    }
    states = nodes(10, "a", "busy")
    jobs = [*running(states, user="hog"), FLOOD, LIGHT]
    assert routes(plan_for(pools, states, jobs).moves) == {("a", "b"): 3}


def test_running_work_is_charged_to_the_pools_in_proportion():
    busy = nodes(10, "c", "busy")
    jobs = [*running(busy, user="other"), FLOOD, LIGHT]
    result = plan_for(MIXED, busy + nodes(10), jobs, ("a", "b", "c"))
    assert targets(result) == {"a": 7, "b": 3, "c": 10}


def test_a_min_counts_toward_what_the_pools_give():
    groups = {"a": {"min": 1}, "b": {"min": 1}}
    assert targets(plan_for(MIXED, nodes(10), [FLOOD, LIGHT], groups)) == {"a": 7, "b": 3}


def test_a_static_pool_is_a_floor_beside_demand():
    pools = {
        "base": static("40%", a="50%", c="50%"),
        "rest": pool("deadline", "60%", groups=("a", "b")),
    }
    groups = ("a", "b", "c")
    assert targets(plan_for(pools, nodes(10, "c"), [LIGHT], groups)) == {"a": 2, "b": 6, "c": 2}
    assert targets(plan_for(pools, nodes(10, "c"), [FLOOD], groups)) == {"a": 8, "b": 0, "c": 2}
    assert targets(plan_for(pools, nodes(10, "c"), [], groups)) == {"a": 2, "b": 0, "c": 2}
