"""A scavenger's job is no use of an owned node."""

from dataclasses import replace

import pytest

from reconciler.model.policy import Loans
from reconciler.model.snapshot import Snapshot
from tests.support.planning import PARTITIONS, at, job, make_policy, moved, nodes, planned, pool


def plan_for(jobs, owner=(), place="a", **fields):
    """a owns p1, on which a scavenger runs. Slurm preempts between a and b."""
    states = [replace(nodes(1, place, prefix="p")[0], state="busy", scavenged=True, **fields)]
    terms = {"owns": frozenset({"p1"}), "loans": Loans(), "min": 0, **dict(owner)}
    groups = PARTITIONS | {"a": PARTITIONS["a"] | terms}
    policy = make_policy(states, pool("deadline"), groups)
    return planned(policy, states, jobs, exclusive=("a", "b"))


def test_another_partition_borrows_the_node_with_no_drain():
    [move] = plan_for([job(1, "b")]).moves
    assert (move.destination, move.drains, move.evict) == ("b", False, False)


def test_a_scavenger_keeps_no_lent_node_from_going_home():
    assert moved(plan_for([], place="b", listed_in=("a",))) == {"p1": "a"}


def test_a_plan_for_a_node_that_its_owners_partition_lists_promises_no_drain():
    node = nodes(1, "b", listed_in=("a",))[0]
    snapshot = Snapshot(at(0), (node,), exclusive=("a", "b"))
    assert not snapshot.exclusive_for(node, "a")
    assert snapshot.exclusive_for(node, "b")


def test_the_owners_terms_still_hold():
    assert not plan_for([job(1, "b")], idle_since=at(-60)).moves
    assert not plan_for([job(1, "b"), job(2, "a")]).moves


@pytest.mark.parametrize(
    ("requeue", "awaited", "lent"), [(False, "", False), (True, "", True), (True, "job 7", False)]
)
def test_another_system_borrows_it_only_if_the_scavenger_may_be_requeued(requeue, awaited, lent):
    result = plan_for([job(1, "render")], {"requeue": requeue}, awaited=awaited)
    assert moved(result) == ({"p1": "render"} if lent else {})
    assert all(move.evict for move in result.moves)
