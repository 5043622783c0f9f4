"""Hosts that are often off."""

from dataclasses import replace

from reconciler.model.policy import Guards
from reconciler.model.snapshot import OPTED_OUT
from reconciler.planner.guards.in_flight import next_wave
from tests.support.planning import (
    at,
    make_policy,
    names,
    nodes,
    planned,
    static,
    targets,
)

STRICT = Guards(per_hour=1)
DESKS = {"desks": {"intermittent": True}}


def asleep(count, group=None):
    return nodes(count, group, "unknown", prefix="z", asleep=True, absent_since=at(-5))


def test_no_guard_holds_up_desks_that_leave_while_a_third_sleep():
    states = nodes(20, "desks", "busy") + asleep(10, "desks")
    plan = planned(make_policy(states, static(desks=0), DESKS, guards=STRICT), states)
    assert not (plan.refusals or plan.deferred or plan.stuck)
    assert len(next_wave(plan.moves, waiting=1, limit=1)) == 20


def test_servers_beside_them_are_still_guarded():
    desks, servers = nodes(2, "desks") + asleep(20), nodes(8, "batch")
    servers += nodes(2, "batch", "unknown", prefix="u")
    groups = {"desks": {"intermittent": True, "nodes": names(desks)}, "batch": {}}
    policy = make_policy(desks + servers, static(batch=7), groups, guards=Guards())
    plan = planned(policy, desks + servers)
    assert [refusal.message[:17] for refusal in plan.refusals] == ["2 of the 10 nodes"]
    assert {move.source for move in plan.moves} == {"desks"}


def test_a_waking_desk_takes_a_sleeping_members_place_at_once():
    states = nodes(1, "desks") + asleep(1, "desks") + nodes(1)
    plan = planned(make_policy(states, static(desks=2), DESKS), states)
    assert [move.node for move in plan.moves] == ["spare1"]


def test_a_min_that_is_short_of_sleepers_is_a_note_and_any_other_is_stuck():
    groups = {"desks": {"intermittent": True, "min": 3}}
    states = nodes(2, "desks") + asleep(2)
    plan = planned(make_policy(states, static(desks="100%"), groups), states)
    assert not plan.stuck and "Asleep: 2 nodes" in plan.notes[0]
    assert planned(make_policy(states[:2], static(desks="100%"), groups), states[:2]).stuck


def test_opted_out_nodes_of_any_group_leave_at_once_and_removed_ones_in_turn():
    states = nodes(4, "a", "busy", removed=True, reason=OPTED_OUT)
    policy = make_policy(states, static(a="100%"), guards=STRICT)
    plan = planned(policy, states)
    assert targets(plan)["a"] == 0 and len(next_wave(plan.moves, waiting=0, limit=1)) == 4
    by_hand = [replace(node, reason="removed by ann") for node in states]
    assert len(planned(policy, by_hand).moves) == 1
