"""Once demand has been served: spare needless moves, and free long-idle nodes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job
from reconciler.placement.board import Why
from reconciler.placement.market import Market
from reconciler.placement.masks import each, partition, union


def cut_detours(market: Market) -> None:
    """Where a group loses a node and gains one just like it, it keeps its own instead."""
    board = market.board

    def is_exchangeable(node: int, job: Job | None) -> bool:
        """A wide job that stops work to get its nodes at once can't wait for one of the group's."""
        is_seized = market.stoppable >> node & 1
        return not board.draining >> node & 1 and not (is_seized and job and job.nodes > 1)

    movers = [
        node
        for node, why in board.why.items()
        if why.cause == "demand" and is_exchangeable(node, why.job)
    ]
    if not {board.nodes[node].group for node in movers} & {board.place[node] for node in movers}:
        return
    for twins in _twins(market, sum(1 << node for node in movers)):
        lost: dict[str | None, list[int]] = {}
        for node in each(twins):
            lost.setdefault(board.nodes[node].group, []).append(node)
        for node in each(twins):
            while (group := board.place[node]) != board.nodes[node].group and lost.get(group):
                twin = lost[group].pop()
                onward = board.place[twin]
                if onward != group and not market.lifelines.listings.strands(node, onward):
                    home = onward == board.nodes[node].group
                    board.move(node, onward, None if home else board.why[twin])
                    board.move(twin, group, None)


def keep_drains(market: Market) -> None:
    """No drain is cancelled for one just like it to begin, or neither might ever end."""
    board = market.board
    cancelled = board.draining & board.busy & market.loose & ~union(1 << node for node in board.why)
    if not cancelled:
        return
    movers = union(1 << node for node, why in board.why.items() if why.cause == "demand")
    for twins in _twins(market, cancelled | movers & board.busy & ~board.draining):
        kept: dict[str | None, list[int]] = {}
        for node in each(twins & cancelled):
            kept.setdefault(board.nodes[node].group, []).append(node)
        for node in each(twins & ~cancelled):
            if kept.get(home := board.nodes[node].group):
                # Its work has not been weighed, so it isn't requeued.
                why = replace(board.why[node], patient=True)
                board.move(kept[home].pop(), board.place[node], why)
                board.move(node, home, None)


def _twins(market: Market, nodes: int) -> Iterator[int]:
    """These nodes, in sets that no rule and no job tells apart."""
    board = market.board
    named = [
        nodes
        for job in market.examples.values()
        if job.only_on or job.not_on or job.including
        for layout in market.lifelines.hardware.layouts(job)
        for nodes, _ in layout
    ]
    parts = partition(nodes, [board.busy, market.awaited, *board.zones(), *named])
    return chain.from_iterable(map(market.lifelines.hardware.alike, parts))


def time_out(market: Market, scope: int, groups: Collection[str], policy: Policy) -> None:
    """`idle_timeout`, for the nodes that no job has claimed."""
    board, now = market.board, market.work.now
    idle = market.unclaimed & market.empty & market.loose & scope
    for name in sorted(groups):
        timeout = policy.groups[name].idle_timeout_s
        if timeout is None:
            continue
        why = Why("idle", f"idle for longer than the idle_timeout of {name}")
        for number in each(idle & board.members[name]):
            node = board.nodes[number]
            since = node.idle_since or node.since
            if node.state == "draining":
                lapsed = node.to is None
            else:
                lapsed = since is None or (now - since).total_seconds() >= timeout
            if lapsed and node.group == name and market.may_release(number):
                board.move(number, None, why)
