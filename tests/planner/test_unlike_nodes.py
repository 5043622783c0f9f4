"""Fleets in which no two nodes have the same memory or features."""

import tracemalloc
from dataclasses import replace
from random import Random

import pytest

from reconciler.planner.state.ladder import Ladder
from reconciler.planner.state.nodeset import set_of
from tests.support.planning import PARTITIONS, job, make_policy, moved, nodes, planned, pool, stuck


def unlike(count, group):
    return [
        replace(node, memory_mib=1000 * number, features=(f"serial-{node.name}",))
        for number, node in enumerate(nodes(count, group), 1)
    ]


@pytest.mark.parametrize("steps", [0, 1, 255, 256, 257, 512, 700])
def test_a_ladder_gives_the_nodes_that_have_at_least_so_much(steps):
    amounts = Random(steps).sample(range(steps), steps)
    ladder = Ladder(amounts)
    for least in range(steps + 2):
        assert ladder.at_least(least) == set_of(n for n, has in enumerate(amounts) if has >= least)


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])
def test_only_the_jobs_that_no_node_has_the_memory_for_are_stuck(algorithm):
    states = unlike(6, "b")
    jobs = [job(mib, "a", memory_mib=mib) for mib in (7000, 5500, 6001, 4500)]
    result = planned(make_policy(states, pool(algorithm)), states, jobs)
    assert moved(result) == {"b5": "a", "b6": "a"}
    assert set(stuck(result)) == {"6001", "7000"}


@pytest.mark.parametrize("groups", [("a", "b"), PARTITIONS])
def test_a_group_keeps_the_one_node_that_its_hardest_job_fits(groups):
    states = unlike(6, "b")
    jobs = [job(f"a{n}", "a", count=9) for n in range(2)]
    jobs += [job(f"b{mib}", "b", memory_mib=mib) for mib in (500, 2500, 5500, 9000)]
    result = planned(make_policy(states, pool("deadline"), groups), states, jobs)
    assert moved(result) == {f"b{number}": "a" for number in range(1, 6)}


def test_memory_grows_with_the_fleet_and_not_with_its_square():
    def peak(size):
        states = unlike(size, "b")
        jobs = [job(n, "ab"[n % 2], memory_mib=1000 * n) for n in range(0, size, 3)]
        policy = make_policy(states, pool("deadline", 10), PARTITIONS)
        tracemalloc.start()
        planned(policy, states, jobs)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(10_000) < 15 * peak(1000)
