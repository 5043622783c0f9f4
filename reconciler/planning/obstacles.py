"""Moves that the targets ask for, but that can't be made now."""

from collections.abc import Callable
from dataclasses import replace

from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import NodeState
from reconciler.planning.draft import Draft
from reconciler.planning.guards import defer, lasting_bar, stuck_since
from reconciler.planning.stuck import conflict_of


class Obstacles:
    """Takes deferred moves back on the draft's board, to see what else then goes wrong."""

    def __init__(self, draft: Draft) -> None:
        self._board = draft.board
        self._groups = draft.rules.groups
        self._lifelines = draft.lifelines
        self._reservations = draft.reservations
        self._retiring = {node.name: node for node in draft.census.retiring}
        self._undecided = draft.demand.undecided if draft.demand else set()
        self._numbers = draft.board.numbers
        self._checked = 0

    def avoid(self, plan: Plan) -> Plan:
        """Bars, reservations, nodes that a job needs, and drains for demand that can't be read."""
        plan = stuck_since(plan, self._defer(plan, lambda move: self._bar(move, lasting_bar)))
        plan = self._defer(plan, lambda move: self._bar(move, _any_bar))
        self._take_back_deferred(plan)
        plan = self._defer(plan, self._obstacle)
        # Last, so that a retirement waits only if no other node can stay instead.
        return self._defer(plan, self._retirement) if self._retiring else plan

    def keep_bounds(self, plan: Plan) -> Plan:
        """A chain of moves with a deferred link must not leave a group outside its bounds."""
        while len(plan.deferred) > self._checked:
            self._take_back_deferred(plan)
            self._checked = len(plan.deferred)
            plan = self._defer(plan, self._overstep)
        return plan

    def _take_back_deferred(self, plan: Plan) -> None:
        for move in plan.deferred[self._checked :]:
            if move.node in self._numbers:
                self._take_back(self._numbers[move.node])

    def _defer(self, plan: Plan, obstacle: Callable[[Move], str | None]) -> Plan:
        """An obstacle may last, so a node that we have drained goes back to work meanwhile."""
        after = defer(plan, obstacle)
        cancels = [
            Move(move.node, move.source, move.source, "cancel", "its move is deferred", move.busy)
            for move in after.deferred[len(plan.deferred) :]
            if move.started
            and (number := self._numbers.get(move.node)) is not None
            and self._is_welcome(number)
            and not conflict_of(self._board.nodes[number])
        ]
        return replace(after, repairs=(*after.repairs, *cancels)) if cancels else after

    def _bar(self, move: Move, find: Callable[[NodeState, str | None], str | None]) -> str | None:
        node = self._retiring.get(move.node) or self._board.nodes[self._numbers[move.node]]
        if not node.barred or (move.stays and move.node not in self._retiring):
            return None
        return find(node, move.destination)

    def _obstacle(self, move: Move) -> str | None:
        if (number := self._numbers.get(move.node)) is None:
            return None
        node = self._board.nodes[number]
        if move.cause == "cancel" and not self._undecided.isdisjoint((node.group, node.to)):
            return "it stays drained until the demand for it is known"
        if move.destination == node.group:
            return None
        if clash := node.reservation and self._reservations.clash(number, move.destination):
            self._take_back(number)
            return clash
        if move.busy and not move.started and self._is_stopped_in_vain(number):
            self._take_back(number)
            return "its work would be stopped for a job that might not start there"
        return self._strands(move, number)

    def _is_stopped_in_vain(self, number: int) -> bool:
        """A group with no `drain` can't await its work, so the node stays."""
        why, group = (
            self._board.why[number],
            self._groups.get(self._board.nodes[number].group or ""),
        )
        return bool(
            why.cause == "demand" and why.job and why.patient and group and group.stops_at_once
        )

    def _retirement(self, move: Move) -> str | None:
        if move.cause != "retire":
            return None
        number = self._lifelines.hardware.numbers[move.node]
        if reason := self._lifelines.stranded(number, None):
            self._lifelines.listings.retiring &= ~(1 << number)
        return reason

    def _overstep(self, move: Move) -> str | None:
        if (number := self._numbers.get(move.node)) is None:
            return None
        home = self._board.nodes[number].group
        if move.destination == home or not self._is_welcome(number):
            return None
        for limit, change in self._board.effects(number, home):
            if limit.firm and limit.gap() * change < 0:
                self._take_back(number)
                return f"{limit.why.reason}, and the move that makes up for this one is deferred"
        return None

    def _strands(self, move: Move, number: int) -> str | None:
        if reason := self._lifelines.stranded(number, move.destination):
            self._take_back(number)
        return reason

    def _is_welcome(self, number: int) -> bool:
        """Whether it may stay where it came from."""
        home = self._board.nodes[number].group
        if number in self._reservations.recalled:
            return False
        return home is None or bool(self._board.eligible[home] >> number & 1)

    def _take_back(self, number: int) -> None:
        board = self._board
        board.move(number, board.nodes[number].group, board.why.get(number))


def _any_bar(node: NodeState, destination: str | None) -> str | None:
    return next((bar.reason for bar in node.barred if bar.group == destination), None)
