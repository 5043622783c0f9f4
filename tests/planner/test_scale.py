"""A group whose size follows a number."""

from dataclasses import replace

import pytest

from reconciler.model.policy import Guards
from reconciler.model.scale import Low, Prometheus, Reading, Scale
from reconciler.model.snapshot import Problem, Snapshot
from reconciler.planner.explain import explain
from tests.support.planning import (
    NOW,
    applied,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    pool,
    routes,
    running,
    static,
    stuck,
    targets,
)

SCALE = Scale(Prometheus("http://prom", "up"), per_node=4)
POOLS = {
    "static": static(ci="100%", batch="rest"),
    **{name: pool(name) for name in ("deadline", "fair_share", "weighted")},
}
every_algorithm = pytest.mark.parametrize("pools", POOLS.values(), ids=POOLS)


def policy_of(states, pools=POOLS["deadline"], guards=None, **ci):
    groups = {"ci": {"scale": SCALE, "sla_s": 3600, **ci}, "batch": {}}
    return make_policy(states, pools, groups, **({"guards": guards} if guards else {}))


def at_value(value, policy, states, jobs=(), lows=(), **fields):
    return planned(policy, states, jobs, scales=(Reading("ci", value, tuple(lows)),), **fields)


@every_algorithm
@pytest.mark.parametrize("slurm", [False, True])
@pytest.mark.parametrize(
    ("value", "wanted"), [(0, 0), (0.1, 1), (8, 2), (9, 3), (17, 5), (1e30, 8)]
)
def test_it_gets_a_node_for_each_part_of_the_value_and_comes_to_rest(pools, slurm, value, wanted):
    states = nodes(3, "ci") + nodes(5, "batch")
    policy = policy_of(states, pools, slurm=slurm)
    plan = at_value(value, policy, states)
    assert targets(plan)["ci"] == wanted and len(plan.moves) == abs(wanted - 3) and not plan.stuck
    assert all("for a value of" in move.reason for move in plan.moves)
    assert not at_value(value, policy, applied(states, plan), time=at(3600)).moves


@every_algorithm
def test_min_and_max_win(pools):
    states = nodes(3, "ci") + nodes(5, "batch")
    policy = policy_of(states, pools, min=2, max=4)
    assert targets(at_value(0, policy, states))["ci"] == 2
    plan = at_value(100, policy, states)
    assert (plan.groups["ci"].target, plan.groups["ci"].wanted) == (4, 25)
    assert "It gets 4: its max is 4." in plan.notes[0]


@every_algorithm
def test_it_shrinks_only_to_what_the_whole_cooldown_allows_and_idle_nodes_go_first(pools):
    states = nodes(2, "ci", "busy", prefix="a") + nodes(3, "ci")
    policy = policy_of(states, pools)
    cooling = at_value(4, policy, states, lows=[Low(1, at(-60))])
    assert not cooling.moves and "shrink in 4 min" in cooling.notes[0]
    partly = at_value(4, policy, states, lows=[Low(2, at(-300)), Low(1, at(-60))])
    assert moved(partly).keys() == {"ci1", "ci2", "ci3"}


@every_algorithm
def test_the_cooldown_never_adds_a_node(pools):
    states = nodes(2, "ci") + nodes(5, "batch")
    lows = [Low(6, at(-900)), Low(1, at(-60))]
    assert not at_value(4, policy_of(states, pools), states, lows=lows).moves


@every_algorithm
@pytest.mark.parametrize("problems", [(), (Problem("dead", unread_demand=("ci",)),)])
def test_an_unknown_value_moves_nothing(pools, problems):
    states = nodes(3, "ci") + nodes(5, "batch")
    plan = planned(policy_of(states, pools), states, [job(1, "batch", count=9)], problems=problems)
    assert not plan.moves and len(plan.problems) == 1 and plan.groups["ci"].wanted is None


def test_a_dip_shorter_than_the_cooldown_is_forgotten_and_a_steady_value_changes_no_low():
    lows = ()
    for seconds, value in [(0, 20), (400, 4), (500, 12), (600, 8), (650, 7)]:
        lows = SCALE.reading("ci", value, lows, at(seconds)).lows
    assert lows == (Low(5, at(0)), Low(3, at(400)), Low(2, at(600)))
    assert SCALE.reading("ci", 8, lows, at(900)).lows == (Low(2, at(600)),)
    assert replace(SCALE, per_node=0.7).nodes_for(2.1) == 3


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])
def test_members_that_look_idle_are_not_taken_as_idle(algorithm):
    states = nodes(2, "ci") + nodes(6, "batch")
    plan = at_value(8, policy_of(states, pool(algorithm)), states, [job(1, "batch", count=20)])
    assert not plan.moves


def test_under_deadline_its_sla_ranks_it_among_waiting_jobs():
    busy = nodes(4, "batch", "busy")
    states, policy = nodes(2, "ci") + busy, policy_of(nodes(2, "ci") + busy)
    relaxed = [*running(busy), job(1, "batch", count=9, submitted=at(-3600))]
    assert routes(at_value(16, policy, states, relaxed).moves) == {("batch", "ci"): 2}
    urgent = [*running(busy, deadline=at(60)), job(1, "batch", deadline=at(600))]
    assert routes(at_value(16, policy, states, urgent).moves) == {("ci", "batch"): 1}


def test_what_it_no_longer_wants_goes_straight_to_waiting_work():
    states = nodes(4, "ci")
    plan = at_value(4, policy_of(states), states, [job(1, "batch", count=2)])
    assert routes(plan.moves) == {("ci", "batch"): 2, ("ci", None): 1}


def test_its_own_queue_adds_no_node_and_is_still_shown():
    states = nodes(1, "ci") + nodes(5)
    plan = at_value(8, policy_of(states), states, [job(1, "ci", count=50)])
    assert (plan.groups["ci"].target, plan.groups["ci"].waiting) == (2, 50)


def test_a_split_is_its_ceiling_and_other_groups_keep_their_parts():
    states = nodes(8, "batch")
    policy = policy_of(states, static(ci="25%", batch="75%"))
    assert targets(at_value(4, policy, states)) == {"ci": 1, "batch": 6}
    plan = at_value(40, policy, states)
    assert targets(plan) == {"ci": 2, "batch": 6} and not plan.stuck
    assert "its split gives it no more" in plan.notes[0]


@pytest.mark.parametrize("desks", [static(ci="100%"), pool("deadline")])
@pytest.mark.parametrize("wanted", [1, 3, 5])
def test_the_number_holds_across_several_sets_of_nodes(desks, wanted):
    one, other = nodes(3, prefix="a"), nodes(3, prefix="b")
    pools = {"a": static(ci="100%") | {"nodes": names(one)}, "b": desks | {"nodes": names(other)}}
    policy = policy_of(one + other, pools)
    plan = at_value(4 * wanted, policy, one + other)
    assert targets(plan)["ci"] == wanted and not plan.stuck
    assert not at_value(4 * wanted, policy, applied(one + other, plan)).moves


def test_a_group_that_no_pool_serves_is_stuck():
    states = nodes(2, "batch")
    plan = at_value(4, policy_of(states, static(batch="rest")), states)
    assert "no pool serves it" in stuck(plan)["ci"]


@every_algorithm
def test_max_change_lets_it_shrink(pools):
    states = nodes(8, "ci")
    plan = at_value(0, policy_of(states, pools, Guards()), states)
    assert len(plan.moves) == 8 and not plan.refusals


@every_algorithm
def test_a_drain_is_cancelled_when_the_value_rises_again(pools):
    states = nodes(1, "ci", "busy") + nodes(1, "ci", "draining", prefix="d") + nodes(2, "batch")
    plan = at_value(8, policy_of(states, pools), states)
    assert not plan.moves and [(m.node, m.cause) for m in plan.repairs] == [("d1", "cancel")]


def test_explain_gives_the_value_and_what_it_comes_to():
    states = nodes(3, "ci")
    snapshot = Snapshot(NOW, tuple(states), scales=(Reading("ci", 9),))
    for name in ("ci", "ci1"):
        _, [found] = explain(name, policy_of(states), fleet_of(states), snapshot)
        assert "ci wants 3 nodes for a value of 9, at 4 a node." in found.because
