"""Nodes that someone has booked: lent only if they can be back in time, and called back for it."""

from collections.abc import Iterator
from datetime import UTC
from functools import cached_property

from reconciler.model.plan import Move
from reconciler.model.snapshot import Reservation, Stuck
from reconciler.placement.board import Board, Why
from reconciler.placement.masks import each
from reconciler.placement.work import Work

LEAD_S = 3600
"""A node starts back this long before its reservation, or earlier if jobs there run longer."""


class Reservations:
    def __init__(self, board: Board, work: Work, min_stay: float) -> None:
        """Bars each node from where it would clash, and sends those that are there now back."""
        self._board, self._work, self._min_stay = board, work, min_stay
        self.recalled: dict[int, str | None] = {}
        """Where each goes, unless the plan finds it another place that its reservation allows."""
        self.postponed: list[Move] = []
        """What the targets would have had the recalled nodes do."""
        self.stuck: list[Stuck] = []
        for number in each(board.reserved & ~board.pinned):
            node = board.nodes[number]
            is_due = self._clashes(number, node.group, 0)
            for place in board.members:
                if self.clash(number, place) and (is_due or place != node.group):
                    board.barred[place] |= 1 << number
            if is_due:
                self._send_back(number)

    def clash(self, node: int, place: str | None) -> str | None:
        """Why the node can't go there."""
        return self._booking(node) if self._clashes(node, place, self._min_stay) else None

    def enforce(self) -> None:
        """After the splits and bounds, which take a barred node when there is no other."""
        board = self._board
        for number, home in self.recalled.items():
            place, reason = board.place[number], self._booking(number)
            if board.barred[place] >> number & 1:
                name, cause = board.nodes[number].name, board.why[number].cause
                self.postponed.append(Move(name, home, place, cause, reason))
                place = home
            board.move(number, place, Why("demand", reason, patient=True))

    @cached_property
    def _leads(self) -> dict[str | None, float]:
        leads: dict[str | None, float] = dict.fromkeys(self._board.members, LEAD_S)
        for job in (*self._work.as_given, *self._work.running):
            if job.runtime_s > leads.get(job.group, job.runtime_s):
                leads[job.group] = job.runtime_s
        return leads

    def _clashes(self, node: int, place: str | None, stay_s: float) -> bool:
        booked = self._board.nodes[node].reservation
        if booked is None or place in booked.groups:
            return False
        return (booked.start - self._work.now).total_seconds() <= self._leads[place] + stay_s

    def _send_back(self, number: int) -> None:
        board, node = self._board, self._board.nodes[number]
        for home in self._homes(number):
            self.recalled[number] = home
            board.move(number, home, Why("demand", self._booking(number)))
            return
        reason = (
            f"{self._booking(number)}, and the policy admits it to no group where it may be then"
        )
        self.stuck.append(Stuck(node.name, reason))

    def _homes(self, number: int) -> Iterator[str | None]:
        """The partition that still lists it comes first, and spare last."""
        board, listed = self._board, self._board.nodes[number].listed_in
        places = self._reservation(number).groups
        for place in sorted(places, key=lambda at: (at not in listed, at is None, at or "")):
            if place is None or board.eligible.get(place, 0) >> number & 1:
                yield place

    def _reservation(self, node: int) -> Reservation:
        booked = self._board.nodes[node].reservation
        assert booked
        return booked

    def _booking(self, node: int) -> str:
        booked = self._reservation(node)
        return f"reservation {booked.name} has it from {booked.start.astimezone(UTC):%F %H:%M} UTC"
