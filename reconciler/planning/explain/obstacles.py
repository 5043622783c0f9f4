"""What keeps the nodes that a waiting job could use from it."""

from collections.abc import Iterator

from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.placement.market import Market
from reconciler.placement.masks import best, union
from reconciler.planning.bidders.base import Bidder
from reconciler.planning.bidders.by_job import DeadlineBidder
from reconciler.planning.explain.limits import reached


def at_limits(job: Job, usable: int, market: Market) -> Iterator[str]:
    """For pools that count nodes, and so give none to a job in particular."""
    yield from _short_of_seats(job, 1, market)
    others = usable & ~market.board.members[job.group]
    for limit in reached(market.board, job.group, others, 1):
        yield f"{job.group} is at a limit: {limit.why.reason}."


def obstacles(ticket: int, usable: int, market: Market, bidders: list[Bidder]) -> Iterator[str]:
    job, board = market.work.pending[ticket], market.board
    missing = job.nodes - market.room.spans.get(ticket, 0).bit_count() % job.nodes
    yield from _short_of_seats(job, missing, market)
    if not market.room.has_seats(job):
        return
    idle, busy = usable & market.empty, usable & board.busy
    yield f"It could use {counted(usable.bit_count(), 'node')}."
    if busy:
        yield f"Busy: {busy.bit_count():,}."
    if claimed := (idle & ~market.unclaimed).bit_count():
        yield f"Idle, and given to it or to work whose turn comes first: {claimed:,}."
    otherwise = (
        "too few to start it, or beyond its pools' share"
        if job.nodes > 1
        else "its pools have used their share and can borrow no more"
    )
    for reason, nodes in _kept(job, idle & market.unclaimed, market, bidders).items():
        yield f"Idle, but {reason or otherwise}: {nodes.bit_count():,}."
    if others := busy & ~board.members[job.group]:
        yield from _undrained(job, others, market, bidders)


def _short_of_seats(job: Job, nodes: int, market: Market) -> Iterator[str]:
    for name in job.licenses:
        if (free := market.room.seats.get(name, nodes)) <= 0:
            yield f"Licence {name} has no free seat."
        elif free < nodes:
            yield f"Licence {name} has {counted(free, 'free seat')}, and it lacks {nodes} nodes."


def _undrained(job: Job, busy: int, market: Market, bidders: list[Bidder]) -> Iterator[str]:
    load = market.load(job.group, market.lifelines.hardware.fitting(job))
    if load <= market.preempt_above:
        threshold = market.preempt_above
        yield f"No busy node is drained at {load:.0%} load: that takes over {threshold:.0%}."
        return
    if claimed := (busy & ~market.unclaimed).bit_count():
        yield f"Not drained, since other work counts on them: {claimed:,}."
    kept = _kept(job, busy & market.unclaimed, market, bidders)
    for reason, nodes in kept.items():
        if reason:
            yield f"Not drained ({reason}): {nodes.bit_count():,}."
    if None not in kept:
        return
    yield (
        f"The load is {load:.0%}, but no other busy node yields to it. Their work is due as "
        "soon, or within its user's fair share or its pool's share."
    )
    if job.nodes > 1:
        yield "A wide job drains all the nodes that it lacks, or none."
        if any(isinstance(bidder, DeadlineBidder) for bidder in bidders):
            yield "Until it is short of time, it drains only work that is far less urgent."


def _kept(job: Job, nodes: int, market: Market, bidders: list[Bidder]) -> dict[str | None, int]:
    """These nodes, by the rule that keeps each from the job. Under None, there is no such rule."""
    board, group = market.board, job.group
    rules = {
        "in other pools": ~union(bidder.account.scope for bidder in bidders),
        "needed for a reservation": board.barred[group] & board.reserved,
        f"barred from {group}": board.barred[group],
        "within min_stay or a lease": market.settling & ~board.members[group],
        "about to start a wide job": market.assembled,
        "needed for a split or a bound": market.declared & ~board.members[group],
        "in a group whose queue is unknown": ~market.loose & ~board.members[group],
    }
    kept: dict[str | None, int] = {}
    while nodes:
        node = best(nodes)
        source, alike = board.place[node], nodes
        reason = next((rule for rule, covered in rules.items() if covered >> node & 1), None)
        if reason:
            alike &= rules[reason]
        elif source != group and (limit := board.obstacle(node, group)):
            reason, alike = limit.why.reason, alike & limit.nodes & board.members[source]
        elif source != group and market.lifelines.is_last(node, source):
            reason, alike = f"a job of {source} fits on no other", 1 << node
        elif source != group and market.lifelines.listings.strands(node, group):
            reason, alike = "a Slurm job needs it in its partition", 1 << node
        else:
            alike = 1 << node
        kept[reason] = kept.get(reason, 0) | alike
        nodes &= ~alike
    return kept
