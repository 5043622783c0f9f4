"""What is left to do once demand has been served: cut detours, and let go of long-idle nodes."""

from collections.abc import Collection
from itertools import chain

from reconciler.model.policy import Policy
from reconciler.placement.board import Why
from reconciler.placement.market import Market
from reconciler.placement.masks import each, partition


def cut_detours(market: Market) -> None:
    """Where a group loses a node and gains one just like it, it keeps its own instead."""
    board = market.board
    movers = [
        node
        for node, why in board.why.items()
        if why.cause == "demand" and board.nodes[node].state != "draining"
    ]
    if not {board.nodes[node].group for node in movers} & {board.place[node] for node in movers}:
        return
    moving = sum(1 << node for node in movers)
    pinned = [market.fitting[cohort] for cohort, job in market.examples.items() if job.only_on]
    parts = partition(moving, [board.busy, *board.zones(), *pinned])
    for twins in chain.from_iterable(map(market.lifelines.hardware.alike, parts)):
        lost: dict[str | None, list[int]] = {}
        for node in each(twins):
            lost.setdefault(board.nodes[node].group, []).append(node)
        for node in each(twins):
            while (group := board.place[node]) != board.nodes[node].group and lost.get(group):
                twin = lost[group].pop()
                if (onward := board.place[twin]) != group:
                    home = onward == board.nodes[node].group
                    board.move(node, onward, None if home else board.why[twin])
                    board.move(twin, group, None)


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
