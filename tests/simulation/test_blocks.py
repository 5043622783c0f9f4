"""Blocks in a replay. Nodes have one CPU, a cycle is 60 s and a move 120 s."""

from dataclasses import replace

from reconciler.simulation.backtest import Bench, Timing
from reconciler.simulation.scores import fates
from tests.support.simulation import arrivals_of, fleet_of, policy_of, slurm

ONE_BLOCK = {"one_block": True}


def waits(groups, blocks, *jobs):
    """`groups` and `blocks` have a letter for each node."""
    nodes = zip(fleet_of(*groups).values(), blocks, strict=True)
    fleet = {node.name: replace(node, block=block) for node, block in nodes}
    policy, arrivals = policy_of(fleet, slurm("a", fleet), slurm("b", fleet)), arrivals_of(*jobs)
    bench = Bench(policy, fleet, arrivals)
    history = bench.under("", policy, fleet, Timing())
    return [fate.wait_s for fate in fates(arrivals, history, bench.slas)]


def test_a_multi_node_job_starts_in_one_block_and_leaves_the_other_whole():
    assert waits("aaaa", "xyxy", (0, "a", 2, 100), (1, "a", 2, 100, ONE_BLOCK)) == [0, 0]


def test_a_job_for_one_block_waits_for_one_although_two_nodes_are_idle():
    first, second = (0, "a", 1, 100), (0, "a", 1, 500)
    assert waits("aaaa", "xyxy", first, second, (1, "a", 2, 50, ONE_BLOCK))[2] == 99


def test_a_loan_leaves_the_island_on_which_a_later_job_starts_at_once():
    borrower, later = (0, "b", 1, 5000), (1000, "a", 3, 100, ONE_BLOCK)
    assert waits("aaaab", "xxxyy", borrower, borrower, later)[2] == 0
