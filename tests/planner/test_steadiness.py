"""A thousand cycles of a watch loop, in which every job starts as soon as it has a node."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest

from reconciler.model.policy import Guards
from tests.support.planning import applied, at, job, make_policy, nodes, planned, pool

CYCLES, CYCLE_S = 1000, 60
POOLS = {
    "deadline": pool("deadline"),
    "fair_share": pool("fair_share"),
    "weighted": pool("weighted"),
    "70/30": {"d": pool("deadline", "70%"), "f": pool("fair_share", "30%")},
    "all three": {
        "d": pool("deadline", "40%"),
        "f": pool("fair_share", "30%"),
        "w": pool("weighted", "30%"),
    },
}
DUE = {"a": 3600, "b": 7200, "c": 10_800}
every_algorithm = pytest.mark.parametrize("pools", POOLS.values(), ids=POOLS)


def with_work(states, tasks):
    """Each group runs its user's tasks on all the nodes that it has, and queues the rest."""
    left, jobs, now = Counter(tasks), [], []
    for node in states:
        busy = left[node.group] > 0
        now.append(replace(node, state="busy" if busy else "idle"))
        if busy:
            left[node.group] -= 1
            jobs.append(task(node.group, state="running", runs_on=(node.name,)))
    return now, jobs + [task(group, count=count) for group, count in left.items() if count]


def task(group, **fields):
    return job(group, group, user=group, deadline=at(DUE[group]), **fields)


def watch(pools, demand, **fields):
    """The cycle of each move, by node."""
    states = nodes(10, "c")
    policy = make_policy(states, pools, tuple(DUE), **fields)
    moves = {node.name: [] for node in states}
    for cycle in range(CYCLES):
        states, jobs = with_work(states, demand(cycle))
        result = planned(policy, states, jobs, time=at(cycle * CYCLE_S))
        for move in result.moves:
            moves[move.node].append(cycle)
        states = applied(states, result)
    return moves


def last_move(moves):
    return max(cycle for cycles in moves.values() for cycle in cycles)


@every_algorithm
def test_steady_demand_converges_even_without_min_stay(pools):
    moves = watch(pools, lambda _: {"a": 30, "b": 20, "c": 10}, guards=Guards(min_stay=None))
    assert last_move(moves) < 5


@every_algorithm
def test_demand_that_wobbles_around_a_boundary_moves_nothing_once_settled(pools):
    random = Random(1)
    quiet = watch(pools, lambda cycle: {"a": 4 + cycle % 2, "b": 3 + random.randint(0, 1)})
    assert last_move(quiet) < 20


def test_weights_that_wobble_around_a_tie_move_nothing_once_settled():
    moves = watch(POOLS["weighted"], lambda cycle: {"a": 59 + 2 * (cycle % 2), "b": 50})
    assert last_move(moves) < 20


def test_two_groups_that_take_turns_needing_a_node_move_it_once_per_min_stay_at_most():
    def seesaw(cycle):
        return {"a": 5 + cycle % 2, "b": 5 - cycle % 2}

    moves = watch(POOLS["70/30"], seesaw, guards=Guards(min_stay=600))
    stays = [later - earlier for cycles in moves.values() for earlier, later in pairwise(cycles)]
    assert min(stays) >= 10
    assert sum(map(len, moves.values())) <= 10 + CYCLES / 10
