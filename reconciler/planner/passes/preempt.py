"""Busy nodes, for work that has a better claim than what runs on them."""

from reconciler.planner.algorithms import all_pools, pool_sets
from reconciler.planner.allocation.busy import BusyRound
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE, union


def preempt(state: State) -> None:
    assignment, members, shapes = state.assignment, state.assignment.members, state.shapes
    for pools in pool_sets(state):
        busy = state.nodes.busy & assignment.movable & pools[0].quota.division.nodes
        busy &= ~state.candidates.promised
        crowded = (state.has_crowded(chain.job.group, chain.shapes) for chain in shapes.chains)
        # A plugin may ask for nodes while no job waits.
        if not (any(crowded) or any(one.pool.plugin for one in pools)):
            busy = NONE
        served = {group for one in pools for group in one.pool.groups}
        within_share = {group for one in pools if one.quota.left >= 0 for group in one.pool.groups}
        for algorithm in pools:
            # Another pool's groups give up only what that pool has borrowed.
            foreign = served - set(algorithm.pool.groups)
            victims = busy & ~union(members[group] for group in foreign & within_share)
            on_loan = union(members[group] for group in foreign)
            algorithm.preempt(BusyRound(state, algorithm.quota, victims, on_loan, all_pools(state)))
