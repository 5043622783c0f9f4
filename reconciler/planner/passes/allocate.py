"""Idle and spare nodes for waiting work: each pool's own share, then loans, then leftovers."""

from collections.abc import Callable, Sequence
from itertools import product
from math import floor

from reconciler.planner.algorithms import pool_sets
from reconciler.planner.algorithms.base import CountingAlgorithm, PoolAlgorithm
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.rules.gang import gang_reservations
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.nodeset import size, union

Pools = Sequence[PoolAlgorithm]
"""Those that share one set of nodes, in turn."""


def set_by_set(*steps: Callable[[State, Pools], None]) -> Callable[[State], None]:
    """One pass, in which a set of nodes has all of its steps before the next set has any."""

    def run(state: State) -> None:
        for pools, step in product(pool_sets(state), steps):
            step(state, pools)

    return run


def allocate_idle(state: State, pools: Pools) -> None:
    left = _shares_left(state, pools[0].quota.division)
    for algorithm in pools:
        algorithm.quota.left = left[algorithm.pool.name]
    for turn, algorithm in enumerate(pools, 1):
        credit, rivals = max(0, loan_to(algorithm, pools)), sum(p.quota.size for p in pools[turn:])
        algorithm.allocate(IdleRound(state, algorithm.quota, credit=credit, rivals=rivals))


def borrow(state: State, pools: Pools) -> None:
    for algorithm in pools:
        if algorithm.quota.left <= 0 or isinstance(algorithm, CountingAlgorithm):
            _on_loan(algorithm, pools, leftovers=False)


def allocate_leftovers(state: State, pools: Pools) -> None:
    withheld = union(state.candidates.scarce.values()) | state.candidates.promised
    withheld &= state.nodes.empty & pools[0].quota.division.nodes
    for algorithm in pools:
        if withheld & state.assignment.unclaimed or gang_reservations(state):
            _on_loan(algorithm, pools, leftovers=True)


def _on_loan(algorithm: PoolAlgorithm, pools: Pools, *, leftovers: bool) -> None:
    quota, loan = algorithm.quota, loan_to(algorithm, pools)
    quota.left += loan
    if quota.left > 0:
        algorithm.allocate(IdleRound(algorithm.state, quota, borrowing=True, leftovers=leftovers))
    quota.left -= loan


def loan_to(borrower: PoolAlgorithm, pools: Pools) -> int:
    """What the others haven't used and may lend, less what they have borrowed."""
    others = (other.quota for other in pools if other is not borrower)
    return sum(quota.left for quota in others if quota.pool.lend or quota.left < 0)


def _shares_left(state: State, division: Division) -> dict[str, int]:
    """Each pool's size, less its part of the busy nodes and of those that a `min` keeps idle.

    A pool that has borrowed is below zero.
    """
    pools, sizes, given = division.on_demand, division.sizes, division.given
    left = {pool.name: float(sizes[pool.name]) for pool in pools}
    for group, least in division.quotas.floors.items():
        members = state.assignment.members[group] & division.nodes
        idling = 0 if state.jobs.waiting[group] else min(least, size(members))
        taken = max(0, max(size(members & ~state.nodes.empty), idling) - given.get(group, 0))
        payers = [pool.name for pool in pools if group in pool.groups]
        if together := sum(sizes[name] for name in payers):
            for name in payers:
                left[name] -= taken * sizes[name] / together
    whole = {name: floor(nodes) for name, nodes in left.items()}
    extra = round(sum(left.values())) - sum(whole.values())
    for name in sorted(left, key=lambda name: round(whole[name] - left[name], 6))[:extra]:
        whole[name] += 1
    return whole
