from dataclasses import replace

import pytest

from reconciler.model.plan import Move
from reconciler.model.policy import Dated, Guards, Schedule
from reconciler.model.snapshot import Problem, Snapshot, Target
from reconciler.planner.guards import recheck
from reconciler.planner.guards.in_flight import in_flight_limit, next_wave
from tests.support.planning import (
    NOW,
    amount,
    at,
    fleet_of,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    routes,
    static,
)

TEN = nodes(10, "a")


def guarded(pool, states=TEN, groups=("a", "b"), **guards):
    return make_policy(states, pool, groups, guards=Guards(**guards), digest="today")


def refused_by(result):
    return [refusal.guard for refusal in result.refusals]


def test_max_change_refuses_a_plan_that_takes_over_half_of_the_fleet():
    assert len(planned(guarded(static(a=5, b=5)), TEN).moves) == 5
    result = planned(guarded(static(a=4, b=6)), TEN)
    assert (result.moves, len(result.deferred), refused_by(result)) == ((), 6, ["max_change"])
    assert len(planned(guarded(static(a=4, b=6), max_change=None), TEN).moves) == 6


def test_joins_from_spare_are_no_change_to_refuse():
    assert len(planned(guarded(static(b="100%"), nodes(10)), nodes(10)).moves) == 10


def with_night(day, night):
    window = Dated(at(-60), at(60))
    dark = guarded(night)
    return replace(guarded(day), schedules=(Schedule("night", window, dark.pools, dark.groups),))


@pytest.mark.parametrize(
    ("switched", "applied", "refusals"),
    [(0, "today", []), (3, "today", []), (0, None, []), (0, "yesterday", ["max_change"])],
)
def test_a_schedules_switch_is_exempt_and_an_edit_of_it_is_not(switched, applied, refusals):
    states = [replace(node, group="b") for node in TEN[:switched]] + TEN[switched:]
    policy = with_night(static(a="100%"), static(b="100%"))
    assert refused_by(planned(policy, states, applied_policy=applied)) == refusals


def test_a_schedule_is_no_cover_for_a_bad_edit():
    policy = with_night(static(b="100%"), static(b="90%"))
    assert refused_by(planned(policy, TEN)) == ["max_change"]


def test_retiring_most_of_the_fleet_is_refused_under_an_unchanged_policy():
    fleet = fleet_of(TEN, **{node.name: {"retire": True} for node in TEN[:6]})
    result = planned(guarded(static(a="100%")), TEN, fleet=fleet, applied_policy="today")
    assert refused_by(result) == ["max_change"]


@pytest.mark.parametrize(("unknown", "expected"), [(1, {"b", "c"}), (2, {"b"})])
def test_max_unknown_stops_one_group_and_the_others_go_on(unknown, expected):
    racks, desks = nodes(2, prefix="rack"), nodes(2, prefix="desk")
    desks += nodes(unknown, state="unknown")
    groups = {"b": {"nodes": names(racks)}, "c": {"nodes": names(desks)}}
    result = planned(guarded(static(b=2, c=2), racks + desks, groups), racks + desks)
    assert set(moved(result).values()) == expected
    assert [each.groups for each in result.refusals] == [("c",)] * (unknown - 1)


def test_nothing_joins_or_leaves_an_unread_group_and_its_members_keep_their_places():
    states = nodes(4, "a", "unknown") + nodes(4, "b")
    policy = guarded(static(a="50%", b="25%", c="25%"), states, ("a", "b", "c"), max_unknown=None)
    down = (Problem("no controller answers", unread_groups=("a",)),)
    result = planned(policy, states, problems=down)
    assert (routes(result.moves), result.problems) == ({("b", "c"): 2}, down)
    result = planned(guarded(static(a="100%"), nodes(2)), nodes(2), problems=down)
    assert [move.reason for move in result.deferred] == ["a could not be read"] * 2


def test_per_hour_defers_busy_nodes_first():
    states = nodes(3, "a", "busy") + nodes(2, "a", prefix="idle") + nodes(5, "c")
    policy = guarded(static(b=5, c=5), states, ("a", "b", "c"), per_hour=6)
    result = planned(policy, states, moves_last_hour=4)
    assert moved(result).keys() == {"idle1", "idle2"}
    assert len(result.deferred) == 3


def test_a_policy_edit_moves_a_node_within_min_stay():
    states = nodes(2, "a", since=NOW)
    assert len(planned(guarded(static(a=1, b=1), states), states).moves) == 1


def test_limit_keeps_the_targets_and_moves_only_its_nodes():
    result = planned(guarded(static(a=7, b=3)), TEN, only={"a10"})
    assert (moved(result), result.groups["b"].target) == ({"a10": "b"}, 3)


def test_half_of_a_chain_never_takes_a_group_below_its_min():
    states = nodes(2, "a") + nodes(1, "b")
    groups = {"a": {}, "b": {"min": 1}, "c": {"nodes": {"b1"}}}
    result = planned(make_policy(states, static(a=1, b=1, c=1), groups), states, only={"b1"})
    assert result.moves == ()
    assert "b has a min of 1" in result.deferred[-1].reason


def test_a_freeze_refuses_a_new_plan_and_a_saved_one():
    policy = guarded(static(a=7, b=3))
    frozen = Snapshot(NOW, tuple(TEN), frozen="root: upgrade")
    saved = recheck(planned(policy, TEN), policy, fleet_of(TEN), frozen)
    assert saved == planned(policy, TEN, frozen="root: upgrade")
    assert (saved.moves, refused_by(saved)) == ((), ["freeze"])


@pytest.mark.parametrize(("size", "setting", "limit"), [(5, "10%", 1), (39, "10%", 3), (5, 4, 4)])
def test_in_flight_is_at_least_one(size, setting, limit):
    policy = guarded(static(a=1), in_flight=amount(setting))
    assert in_flight_limit(policy, fleet_of(nodes(size))) == limit


def wave(waiting, **counts):
    kinds = {
        "free": {},
        "idle": {"drains": True},
        "busy": {"drains": True, "busy": True},
        "begun": {"drains": True, "busy": True, "started": True},
    }
    queued = [
        Move(kind, "a", "b", "split", "", **kinds[kind])
        for kind in counts
        for _ in range(counts[kind])
    ]
    return [move.node for move in next_wave(queued, waiting, 2)]


def test_waiting_drains_block_busy_nodes_but_never_idle_ones():
    assert wave(2, busy=3, idle=3, free=3) == ["free"] * 3 + ["idle"] * 2
    assert wave(1, busy=3) == ["busy"]
    assert wave(0, busy=3, begun=3) == ["begun"] * 3


@pytest.mark.parametrize(
    ("edited", "last_plan", "refusals"),
    [
        (static(a=1, b=9), {"a": 0, "b": 10}, []),
        (static(b=10), {"a": 4, "b": 6}, []),
        (static(b=10), {"a": 8, "b": 2}, ["max_change"]),
        (static(b=2), {"a": 0, "b": 10}, ["max_change"]),
    ],
)
def test_an_edit_during_a_switch_answers_only_for_the_moves_that_it_adds(
    edited, last_plan, refusals
):
    states = nodes(8, "a", "busy") + nodes(2, "b")
    states[0] = replace(states[0], state="draining", to="b")
    record = tuple(Target(*each) for each in last_plan.items())
    policy = guarded(edited, states)
    result = planned(policy, states, applied_policy="yesterday", applied_targets=record)
    assert refused_by(result) == refusals
