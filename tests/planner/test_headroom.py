"""Free capacity that a group keeps for its next work."""

from dataclasses import replace
from itertools import product

from reconciler.model.scale import Low
from tests.planner.test_scale import at_value, every_algorithm, policy_of
from tests.planner.test_services import serving, site
from tests.support.planning import (
    amount,
    applied,
    at,
    job,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    pool,
    routes,
    running,
    targets,
)


def test_the_group_is_at_rest_however_its_work_is_spread():
    for counts in (each for each in product(range(5), repeat=4) if sum(each) == 8):
        states, replicas = serving(*counts)
        states += nodes(3)
        policy = site(states, headroom=amount(2), idle_timeout_s=0)
        assert not planned(policy, states, replicas).moves, counts


def test_it_is_in_nodes_or_a_part_of_what_is_used_and_comes_on_top_of_waiting_work():
    busy = nodes(4, "a", "busy")
    states = busy + nodes(8)
    for headroom, waiting, target in ((2, 0, 6), ("25%", 0, 5), ("30%", 0, 6), ("50%", 2, 9)):
        for algorithm in ("deadline", "fair_share", "weighted"):
            policy = make_policy(states, pool(algorithm), {"a": {"headroom": amount(headroom)}})
            work = running(busy) + [job(number, "a") for number in range(waiting)]
            assert targets(planned(policy, states, work)) == {"a": target}


def test_others_waiting_work_comes_first_and_the_plan_says_what_is_missing():
    states = nodes(3, "a")
    policy = make_policy(states, pool("deadline"), {"a": {"headroom": amount(2)}, "b": {}})
    plan = planned(policy, states, [job(1, "b", count=2)])
    assert targets(plan) == {"a": 1, "b": 2} and not plan.stuck
    assert "leaves 1 free for a headroom of 2" in plan.notes[0]


def test_on_its_own_nodes_it_comes_first_and_brings_lent_ones_home():
    states = nodes(3, "a")
    groups = {"a": {"headroom": amount(2), "owns": names(states)}, "b": {}}
    policy, queue = make_policy(states, pool("deadline"), groups), [job(1, "b", count=9)]
    assert targets(planned(policy, states, queue)) == {"a": 2, "b": 1}
    lent = [replace(node, group="b", state="busy") for node in states]
    plan = planned(policy, lent, queue + running(lent))
    assert routes(plan.moves) == {("b", "a"): 2} and not any(move.evict for move in plan.moves)


def test_two_groups_do_not_take_each_others_headroom():
    states = nodes(3)
    each = {"headroom": amount(2)}
    policy = make_policy(states, pool("deadline"), {"a": each, "b": each})
    states = applied(states, planned(policy, states))
    assert not planned(policy, [replace(node, since=None) for node in states]).moves


def test_it_takes_only_nodes_that_the_groups_work_fits_and_keeps_to_a_share_and_a_max():
    busy = nodes(1, "a", "busy", gpus=4)
    states = busy + nodes(3) + nodes(1, prefix="gpu", gpus=4)
    groups = {"a": {"headroom": amount(3)}, "b": {}}
    policy = make_policy(states, pool("deadline"), groups)
    assert moved(planned(policy, states, running(busy, gpus=4))) == {"gpu1": "a"}

    states = nodes(4)
    halves = {g: pool("deadline", "50%", groups=(g,), lend=False) for g in groups}
    plan = planned(make_policy(states, halves, groups), states)
    assert targets(plan)["a"] == 2
    assert not planned(make_policy(states, halves, groups), applied(states, plan)).moves
    groups["a"]["max"] = 1
    plan = planned(make_policy(states, pool("deadline"), groups), states)
    assert targets(plan)["a"] == 1 and "Its max is 1" in plan.notes[0]


@every_algorithm
def test_it_comes_on_top_of_a_scale_and_does_not_grow_during_the_cooldown(pools):
    states = nodes(8, "batch")
    policy = policy_of(states, pools, headroom=amount(2))
    plan = at_value(12, policy, states)
    assert targets(plan)["ci"] == 5
    states, later = applied(states, plan), at(3600)
    assert not at_value(12, policy, states, time=later).moves
    assert not at_value(4, policy, states, lows=[Low(nodes=1, since=later)], time=later).moves
    assert targets(at_value(4, policy, states, time=later))["ci"] == 3


def test_the_note_rounds_its_numbers():
    states = nodes(2, "a", "busy")
    policy = make_policy(states, pool("deadline"), {"a": {"headroom": amount(1)}})
    (note,) = planned(
        policy, states, running(states, concurrent=3) + running(states[:1], concurrent=1)
    ).notes
    assert note.startswith("a uses 1.3 of 2 nodes, which leaves 0.67 free for a headroom of 1.")
