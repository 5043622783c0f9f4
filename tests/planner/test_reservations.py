"""A booking holds back only the moves that would clash with it."""

from dataclasses import replace

import pytest

from reconciler.model.policy import Guards
from reconciler.model.run import Run
from reconciler.model.snapshot import Reservation, Snapshot
from reconciler.model.steps import SiteStep
from reconciler.planner.explain import explain
from tests.support.planning import (
    NOW,
    PARTITIONS,
    applied,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    static,
)

HOUR = 3600
DEADLINE = pool("deadline")


def booked(count, group, starts_in, **fields):
    reservation = Reservation("course", at(starts_in), ("a", "b"))
    return nodes(count, group, prefix="booked", reservation=reservation, **fields)


def plan_for(pools, states, jobs=(), groups=PARTITIONS, **fields):
    return planned(make_policy(states, pools, groups, **fields), states, jobs)


@pytest.mark.parametrize("pools", [static(a="rest", render=2), DEADLINE])
def test_reserved_nodes_are_lent_last(pools):
    states = booked(2, "a", 48 * HOUR) + nodes(2, "a", prefix="z")
    assert moved(plan_for(pools, states, [job(1, "render", count=2)])).keys() == {"z1", "z2"}


@pytest.mark.parametrize(
    ("starts_in", "runtime_s", "lent"),
    [(2 * HOUR, 0, True), (HOUR, 0, False), (-60, 0, False), (2 * HOUR, 3 * HOUR, False)],
)
@pytest.mark.parametrize("pools", [static(render=1), DEADLINE])
def test_a_node_is_lent_only_if_it_can_be_back_in_time(pools, starts_in, runtime_s, lent):
    result = plan_for(pools, booked(1, "a", starts_in), [job(1, "render", runtime_s=runtime_s)])
    assert (bool(result.moves), result.stuck) == (lent, ())


def test_a_move_that_the_reservation_allows_is_not_held_back():
    assert moved(plan_for(static(b=1), booked(1, "a", 0))) == {"booked1": "b"}


@pytest.mark.parametrize(
    ("source", "split", "starts_in", "destination"),
    [
        ("a", "b", 2 * HOUR, None),
        ("a", "b", 2 * HOUR + 1, "b"),
        ("a", "render", 3 * HOUR, None),
        ("a", "render", 4 * HOUR, "render"),
        ("render", "render", 3 * HOUR, "a"),
        ("render", "render", 3 * HOUR + 1, None),
    ],
)
def test_the_steps_there_and_back_must_end_before_the_reservation(
    source, split, starts_in, destination
):
    groups = PARTITIONS | {"b": {"slurm": True, "on_join": (SiteStep("reboot", 2 * HOUR),)}}
    result = plan_for(static(**{split: 1}), booked(1, source, starts_in), groups=groups)
    assert moved(result).get("booked1") == destination


@pytest.mark.parametrize("starts_in", [HOUR, -HOUR])
@pytest.mark.parametrize("pools", [static(render=2), DEADLINE])
def test_a_lent_node_goes_back_against_every_rule_and_the_shortfall_only_waits(pools, starts_in):
    states = booked(2, "render", starts_in, state="busy", since=NOW, listed_in=("b",))
    groups = PARTITIONS | {"render": {"min": 2, "requeue": True}}
    first = plan_for(pools, states, [job(1, "render")], groups, guards=Guards())
    assert [(move.destination, move.evict) for move in first.moves] == [("b", False)] * 2
    assert Run(first, applied=True).status == "waiting"
    second = plan_for(pools, applied(states, first), [job(1, "render")], groups)
    assert (second.moves, Run(second).status) == ((), "waiting")
    assert "reservation course" in second.deferred[0].reason


def test_another_node_takes_the_place_of_one_that_goes_back():
    states = booked(1, "render", HOUR) + nodes(1, "a")
    result = plan_for(static(a=1, render=1), states)
    assert (moved(result), result.deferred) == ({"booked1": "a", "a1": "render"}, ())


def test_a_lent_node_stays_until_the_lead_and_a_drain_toward_a_clash_is_cancelled():
    assert plan_for(static(render=1), booked(1, "render", HOUR + 1)).moves == ()
    [node] = booked(1, "a", HOUR, state="draining")
    result = plan_for(static(render=1), [replace(node, to="render")])
    assert (result.moves, [move.cause for move in result.repairs]) == ((), ["cancel"])


@pytest.mark.parametrize("name", ["booked1", "1"])
def test_explain_names_the_reservation(name):
    states = booked(1, "a", 0)
    snapshot = Snapshot(NOW, tuple(states), (job(1, "render"),))
    _, [found] = explain(
        name, make_policy(states, DEADLINE, PARTITIONS), fleet_of(states), snapshot
    )
    assert "reservation" in " ".join(found.because)


@pytest.mark.parametrize(("runtime_s", "moves"), [(HOUR, 1), (48 * HOUR, 0)])
def test_a_partition_takes_no_node_for_a_job_that_would_outlast_its_reservation(runtime_s, moves):
    result = plan_for(DEADLINE, booked(1, "a", 12 * HOUR), [job(1, "b", runtime_s=runtime_s)])
    assert (len(result.moves), result.stuck) == (moves, ())


def test_explain_gives_the_reason_for_a_deferred_move_once():
    states = booked(1, "a", 0)
    policy = make_policy(states, static(render=1), PARTITIONS)
    _, [found] = explain("booked1", policy, fleet_of(states), Snapshot(NOW, tuple(states)))
    assert "deferred" in found.summary and " ".join(found.because).count("reservation") == 1
