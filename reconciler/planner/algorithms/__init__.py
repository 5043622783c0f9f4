"""The algorithm of each demand-driven pool."""

from reconciler.model.policy import Pool
from reconciler.planner.algorithms.base import PoolAlgorithm
from reconciler.planner.algorithms.deadline import Deadline
from reconciler.planner.algorithms.fair_share import FairShare
from reconciler.planner.algorithms.plugin import Plugin
from reconciler.planner.algorithms.weighted import Weighted
from reconciler.planner.state import State, per_plan

ALGORITHMS: dict[str, type[PoolAlgorithm]] = {
    "deadline": Deadline,
    "fair_share": FairShare,
    "weighted": Weighted,
}


def algorithm_for(pool: Pool) -> type[PoolAlgorithm]:
    return Plugin if pool.plugin else ALGORITHMS[pool.algorithm]


@per_plan
def pool_sets(state: State) -> list[list[PoolAlgorithm]]:
    """The pools that can decide, by set of nodes and in turn. `find_demand` fills it."""
    return []


def all_pools(state: State) -> list[PoolAlgorithm]:
    return [algorithm for pools in pool_sets(state) for algorithm in pools]
