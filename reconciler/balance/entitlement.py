"""The score that each user would reach under fair share if all nodes were given out afresh.

Who holds the nodes now doesn't enter into it, so two pools can't take turns draining each other's.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heapreplace, merge
from itertools import islice

from reconciler.balance.deadline import Urgency
from reconciler.balance.supply import Supply
from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job

ROUNDING = 1e-6
_CHUNK = 512

Scores = defaultdict[str, float]
Cost = Callable[[Job], float]
_Turn = tuple[float, float, float, str, Iterator[float]]


@frozen
class Stakes:
    """The nodes and groups of a fair-share pool and of the others."""

    nodes: int
    groups: Collection[str]
    other_nodes: int
    other_groups: Collection[str]
    busy: int
    """How many nodes are busy, in all pools."""

    def node_cost(self, running: float) -> float:
        """What the usual node adds to a score, going by the cost of all `running` work."""
        return running / max(1, self.busy) or 1


def entitlements(
    stakes: Stakes,
    supply: Supply,
    tickets: Mapping[str, Sequence[int]],
    running: Sequence[Job],
    urgency: Urgency,
    cost: Cost,
) -> dict[str, float]:
    """The other pools cover the most urgent work. Users who then get nothing here are left out."""
    costs = [cost(job) * job.count * job.nodes for job in running]
    node = stakes.node_cost(sum(costs))
    holding: Scores = defaultdict(float)
    known: Scores = defaultdict(float)
    for job, price in zip(running, costs, strict=True):
        holding[job.user] += price
        known[job.user] += price * (job.group in stakes.groups)
    scores: Scores = defaultdict(float)
    left = stakes.other_nodes * node
    begun = sorted(zip(urgency.dues(running), range(len(running)), costs, running, strict=True))
    for _, _, price, job in merge(begun, _queued(supply, urgency, cost, len(running))):
        if left <= 0:
            break
        if job.group in stakes.other_groups:
            scores[job.user] += (covered := min(price, left))
            known[job.user] -= covered * (job.group in stakes.groups)
            left -= covered

    def unread(user: str) -> Iterator[int]:
        asking = (ticket for ticket in tickets.get(user, ()) if supply.asked[ticket])
        return (ticket for ticket in asking if supply.jobs[ticket].group in stakes.groups)

    def price_of(ticket: int) -> float:
        return cost(supply.jobs[ticket]) * supply.asked[ticket]

    heads = (supply.jobs[ticket] for user in tickets for ticket in islice(unread(user), 1))
    steps = _steps([*running, *heads], urgency, cost, node)
    turns: list[_Turn] = [
        (scores[user], steps[user], -holding[user], user, map(price_of, unread(user)))
        for user in {*holding, *tickets}
    ]
    return _level(turns, known, node, stakes.nodes * node)


def _steps(jobs: Sequence[Job], urgency: Urgency, cost: Cost, node: float) -> Scores:
    """What one turn gives each user: a node, or all of their most urgent task if that is wide.

    Whether that task runs must not matter, or starting it would change what its user is owed.
    """
    steps: Scores = defaultdict(lambda: node)
    firsts = {jobs[place].user: jobs[place] for place in reversed(urgency.order(jobs))}
    for user, job in firsts.items():
        if job.nodes > 1:
            steps[user] = max(node, cost(job) * job.nodes)
    return steps


def _queued(
    supply: Supply, urgency: Urgency, cost: Cost, first: int
) -> Iterator[tuple[float, int, float, Job]]:
    """Lazily, since only the head of a long queue is ever covered."""
    for start in range(0, len(supply.jobs), _CHUNK):
        jobs = supply.jobs[start : start + _CHUNK]
        for ticket, (due, job) in enumerate(zip(urgency.dues(jobs), jobs, strict=True), start):
            yield due, first + ticket, cost(job) * supply.asked[ticket], job


def _level(turns: list[_Turn], known: Scores, node: float, total: float) -> dict[str, float]:
    """Raise the lowest score by one step at a time.

    A tie goes to the smaller step, then to who has more already. `known` is each user's unmet work,
    to which their queue adds only as it is needed.
    """
    heapify(turns)
    reached = {}
    while turns and total > ROUNDING:
        score, step, tie, user, queue = turns[0]
        while known[user] < step and (more := next(queue, None)) is not None:
            known[user] += more
        part = min(step, known[user], max(node, total))
        if part <= ROUNDING:
            heappop(turns)
            continue
        reached[user] = score + part
        known[user] -= part
        total -= part
        heapreplace(turns, (score + part, step, tie, user, queue))
    return reached
