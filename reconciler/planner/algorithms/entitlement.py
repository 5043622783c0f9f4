"""The score that each user would reach under fair share if all nodes were given out afresh.

Who holds the nodes now doesn't enter into it, so two pools can't take turns draining each other's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heapreplace, merge

from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job
from reconciler.planner.allocation.rounds import PoolQuota
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import size

SCORE_ROUNDING = 1e-6
Scores = defaultdict[str, float]
Cost = Callable[[Job], float]
_Turn = tuple[float, float, str, Iterator[float]]


def other_pools(state: State, pool: Pool) -> tuple[int, set[str]]:
    """How many nodes they have, and their groups."""
    others = [(one, at) for at in state.divisions for one in at.pools if one is not pool]
    groups = {group for one, _ in others for group in one.split or one.groups}
    return sum(at.sizes[one.name] for one, at in others), groups


def entitlements(
    state: State, quota: PoolQuota, ranks: Mapping[str, Sequence[int]], cost: Cost
) -> dict[str, float]:
    """The other pools cover the most urgent work. Users who then get nothing here are left out."""
    running, queue, asked = state.jobs.running, state.jobs.queue, state.capacity.asked
    groups, (other_nodes, other_groups) = set(quota.pool.groups), other_pools(state, quota.pool)
    costs = [cost(job) * job.count * job.nodes for job in running]
    node = sum(costs) / max(1, size(state.nodes.busy)) or 1  # what the usual node adds to a score
    holding: Scores = defaultdict(float)
    known: Scores = defaultdict(float)
    for job, price in zip(running, costs, strict=True):
        holding[job.user] += price
        known[job.user] += price * (job.group in groups)
    scores: Scores = defaultdict(float)
    left, dues = other_nodes * node, state.urgency.dues(running)
    begun = sorted(zip(dues, range(len(running)), costs, running, strict=True))
    # Lazily, since only the head of a long queue is ever covered.
    queued = (
        (state.urgency.due(job), len(running) + rank, cost(job) * asked[rank], job)
        for rank, job in enumerate(queue)
    )
    for _, _, price, job in merge(begun, queued):
        if left <= 0:
            break
        if job.group in other_groups:
            scores[job.user] += (covered := min(price, left))
            known[job.user] -= covered * (job.group in groups)
            left -= covered

    def prices(user: str) -> Iterator[float]:
        ours = (rank for rank in ranks.get(user, ()) if queue[rank].group in groups)
        return (cost(queue[rank]) * asked[rank] for rank in ours)

    turns = [(scores[user], -holding[user], user, prices(user)) for user in {*holding, *ranks}]
    return _level(turns, known, node, quota.size * node)


def _level(turns: list[_Turn], known: Scores, node: float, total: float) -> dict[str, float]:
    """Raise the lowest score by one `node` at a time. A tie goes to who has more already.

    `known` is each user's unmet work, to which their queue adds only as it is needed.
    """
    heapify(turns)
    reached = {}
    while turns and total > SCORE_ROUNDING:
        score, tie, user, queue = turns[0]
        while known[user] < node and (more := next(queue, None)) is not None:
            known[user] += more
        part = min(node, known[user])
        if part <= SCORE_ROUNDING:
            heappop(turns)
            continue
        reached[user] = score + part
        known[user] -= part
        total -= part
        heapreplace(turns, (score + part, tie, user, queue))
    return reached
