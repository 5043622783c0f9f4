"""Room that a group has, but that the planner had no cause to count."""

from math import inf

from reconciler.placement.market import Market


def use_room(market: Market, group: str) -> None:
    """The planner stops packing once no node can move. This goes on, in the order of the line."""
    room, eligible = market.room, market.board.eligible[group]
    for ticket, job in enumerate(market.work.pending):
        if job.group == group and room.lacks[ticket]:
            room.pack(ticket, group, market.fitting[market.cohorts[ticket]] & eligible, inf)
