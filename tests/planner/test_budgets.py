"""Budgets and licences, under each algorithm."""

from dataclasses import replace
from random import Random

import pytest

from reconciler.model.policy import Region
from reconciler.model.snapshot import Snapshot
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
    running,
    static,
    targets,
)

HALVES = static(a="50%", b="50%")
MIXED = {"d": pool("deadline", "70%"), "f": pool("fair_share", "30%")}
NUKE = {"licenses": ("nuke",)}
URGENT = {"deadline": at(600), "priority": 99, "user": "rush"}
on_demand = pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])


def budgeted(states, pools, budget, groups=("a", "b"), **cost):
    regions = {"eu": Region("eu", names(states), budget, cost)}
    return make_policy(states, pools, groups, regions=regions)


def sizes(policy, states, jobs=()):
    return tuple(targets(planned(policy, states, jobs)).values())


def seated(states, pools, seats, jobs):
    return sizes(make_policy(states, pools, licenses={"nuke": seats}), states, jobs)


@pytest.mark.parametrize("members", [0, 12])
@pytest.mark.parametrize(("cost", "expected"), [(1, (6, 6)), (2, (4, 4))])
def test_a_split_that_a_budget_cannot_cover_is_cut_down_in_proportion(members, cost, expected):
    states = nodes(members, "a") + nodes(40)
    policy = budgeted(states, HALVES, 12, b=cost)
    result = planned(policy, states)
    assert tuple(targets(result).values()) == expected
    assert planned(policy, applied(states, result)).moves == ()


@pytest.mark.parametrize("a", [5, 6])
def test_the_odd_node_of_a_budget_stays_where_it_is(a):
    states = nodes(a, "a") + nodes(11 - a, "b") + nodes(29)
    assert planned(budgeted(states, HALVES, 11), states).moves == ()


def test_a_min_is_met_however_many_cheap_nodes_it_costs():
    states = nodes(50)
    policy = budgeted(states, static(a="100%"), 40, {"a": {}, "b": {"min": 1}}, b=20)
    assert sizes(policy, states) == (20, 1)


@pytest.mark.parametrize("busy", [0, 10])
def test_pools_share_what_a_budget_affords(busy):
    working = nodes(busy, "a", "busy")
    states = working + nodes(90)
    jobs = [*running(working, user="rush"), job(1, "a", count=999, **URGENT), job(2, "b", count=50)]
    assert sizes(budgeted(states, MIXED, 10), states, jobs) == (7, 3)


def test_a_min_that_cannot_be_met_costs_no_pool_its_share():
    states = nodes(9)
    policy = budgeted(states, pool("deadline"), 4, {"a": {"min": 2}, "b": {}}, a=5)
    assert sizes(policy, states, [job(1, "b", count=9)]) == (0, 4)


@on_demand
def test_spare_nodes_beyond_a_spent_budget_do_not_lower_the_load(algorithm):
    busy = nodes(10, "a", "busy")
    states, jobs = busy + nodes(90), [*running(busy), job(1, "b", count=2, **URGENT)]
    assert sizes(budgeted(states, pool(algorithm), 10), states, jobs) == (8, 2)


def test_no_node_makes_room_for_a_move_that_would_strand_a_job():
    states = nodes(3, "b")
    policy = budgeted(states, pool("deadline"), 3, {"a": {}, "b": {"slurm": True}}, a=3)
    assert moved(planned(policy, states, [job(1, "a", **URGENT), job(2, "b", count=3)])) == {}


@on_demand
@pytest.mark.parametrize(("budget", "least", "expected"), [(6, 0, (0, 6)), (8, 1, (0, 8))])
def test_a_job_too_wide_for_a_budget_holds_up_no_other(algorithm, budget, least, expected):
    states, jobs = nodes(20), (job(1, "a", nodes=4, **URGENT), job(2, "b", count=9))
    policy = budgeted(states, pool(algorithm), budget, {"a": {}, "b": {"min": least}}, a=2)
    assert sizes(policy, states, jobs) == expected
    _, [found] = explain("1", policy, fleet_of(states), Snapshot(NOW, tuple(states), jobs))
    assert found.because == (f"It needs 4 nodes, and region eu has a budget of {budget}.",)


@on_demand
def test_a_job_too_wide_for_a_licence_holds_up_no_other(algorithm):
    jobs = [job(1, "a", nodes=4, **URGENT, **NUKE), job(2, "b", count=9, **NUKE)]
    assert seated(nodes(20), pool(algorithm), 3, jobs) == (0, 3)


@on_demand
def test_with_no_seat_free_the_nodes_that_hold_one_are_drained(algorithm):
    plain, licensed = nodes(5, "a", "busy"), nodes(5, "a", "busy", prefix="seat")
    states = plain + licensed
    jobs = [*running(plain), *running(licensed, **NUKE), job(1, "b", count=2, **URGENT, **NUKE)]
    result = planned(make_policy(states, pool(algorithm), licenses={"nuke": 5}), states, jobs)
    assert len(result.moves) == 2
    assert moved(result).keys() <= names(licensed)


@pytest.mark.parametrize(
    "pools", [pool("deadline"), pool("fair_share"), pool("weighted"), static(a=5, b=10)]
)
def test_seats_count_when_their_group_also_runs_other_work(pools):
    busy = nodes(5, "a", "busy")
    jobs = [*running(busy[:1]), *running(busy[1:], **NUKE), job(1, "b", count=9, **URGENT, **NUKE)]
    assert seated(busy + nodes(15), pools, 5, jobs) == (5, 1)


def test_nodes_that_a_job_has_no_seats_for_go_to_other_work():
    busy = nodes(5, "a", "busy")
    jobs = [*running(busy, **NUKE), job(1, "a", count=30), job(2, "b", count=30, **URGENT, **NUKE)]
    assert seated(busy + nodes(15), pool("weighted"), 5, jobs) == (20, 0)


def test_two_pools_do_not_each_hand_out_all_the_seats():
    pools = {
        "w": pool("weighted", "50%", groups=("a",)),
        "d": pool("deadline", "50%", groups=("b",)),
    }
    jobs = [job(1, "a", count=9, **NUKE), job(2, "b", count=9, **NUKE), job(3, "b")]
    assert seated(nodes(20), pools, 5, jobs) == (5, 1)


def tangled_site(seed, size, count):
    """Groups that each admit other nodes, and four regions with tight budgets."""
    dice, groups = Random(seed), [f"g{number}" for number in range(count)]
    states = [replace(node, group=dice.choice(groups)) for node in nodes(size)]
    admits = {
        g: {"nodes": {n.name for n in states if dice.random() < 0.6}, "min": 3} for g in groups
    }
    regions = {
        name: Region(
            name,
            names(states[at::4]),
            size * 0.33,
            {g: dice.choice((1.5, 2.3, 3.7)) for g in groups},
        )
        for at, name in enumerate("wxyz")
    }
    split = static(**dict.fromkeys(groups, f"{100 / count}%"))
    return states, make_policy(states, split, admits, regions=regions)


@pytest.mark.parametrize(("seed", "size", "count"), [(0, 200, 8), (3, 200, 8), (2, 1000, 20)])
def test_tangled_budgets_get_a_valid_plan_that_repeats_and_comes_to_rest(seed, size, count):
    states, policy = tangled_site(seed, size, count)
    result = planned(policy, states)
    assert result == planned(policy, states[::-1])
    assert "may not be the best" in result.notes[0]
    assert min(targets(result).values()) >= 3
    for name, region in policy.regions.items():
        spent = sum(cost * result.groups[g].regions[name] for g, cost in region.cost.items())
        assert region.budget - 3.7 < spent <= region.budget + 1e-6
    for _ in range(3):
        states = applied(states, result)
        result = planned(policy, states)
    assert all(node.name in policy.groups[node.group].nodes for node in states if node.group)
    assert result.moves == ()
