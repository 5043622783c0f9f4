"""Moves that the targets ask for, but that can't be made now."""

from collections.abc import Callable
from dataclasses import replace

from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import NodeState
from reconciler.planning.draft import Draft
from reconciler.planning.guards import defer


class Obstacles:
    """Takes deferred moves back on the draft's board, to see what else then goes wrong."""

    def __init__(self, draft: Draft) -> None:
        self._board = draft.board
        self._lifelines = draft.lifelines
        self._retiring = draft.census.retiring
        self._undecided = draft.demand.undecided if draft.demand else set()
        self._numbers = draft.board.numbers
        self._taken_back = 0

    def avoid(self, plan: Plan) -> Plan:
        """Bars, the last node that a job fits on, and drains for demand that can't be read."""
        retiring = {node.name: node for node in self._retiring}
        plan = defer(plan, lambda m: _bar(m, retiring[m.node]) if m.node in retiring else None)
        return self._defer(plan, self._obstacle)

    def keep_bounds(self, plan: Plan) -> Plan:
        """A chain of moves with a deferred link must not leave a group outside its bounds."""
        while len(plan.deferred) > self._taken_back:
            for move in plan.deferred[self._taken_back :]:
                if move.node in self._numbers:
                    self._take_back(self._numbers[move.node])
            self._taken_back = len(plan.deferred)
            plan = self._defer(plan, self._overstep)
        return plan

    def _defer(self, plan: Plan, obstacle: Callable[[Move, int], str | None]) -> Plan:
        """An obstacle may last, so a node that we have drained goes back to work meanwhile."""
        numbers = self._numbers
        after = defer(plan, lambda m: obstacle(m, numbers[m.node]) if m.node in numbers else None)
        cancels = [
            Move(move.node, move.source, move.source, "cancel", "its move is deferred", move.busy)
            for move in after.deferred[len(plan.deferred) :]
            if move.started and self._is_welcome(numbers[move.node])
        ]
        return replace(after, repairs=(*after.repairs, *cancels)) if cancels else after

    def _obstacle(self, move: Move, number: int) -> str | None:
        node = self._board.nodes[number]
        if move.cause == "cancel" and not self._undecided.isdisjoint((node.group, node.to)):
            return "it stays drained until the demand for it is known"
        if move.destination == node.group:
            return _bar(move, node) if move.cause == "files" else None
        return _bar(move, node) or self._strands(move, number)

    def _overstep(self, move: Move, number: int) -> str | None:
        home = self._board.nodes[number].group
        if move.destination == home or not self._is_welcome(number):
            return None
        for limit, change in self._board.effects(number, home):
            if limit.firm and limit.gap() * change < 0:
                self._take_back(number)
                return f"{limit.why.reason}, and the move that makes up for this one is deferred"
        return self._strands(move, number)

    def _strands(self, move: Move, number: int) -> str | None:
        group, lifelines = move.source, self._lifelines
        if group not in lifelines.brittle or not self._is_welcome(number):
            return None
        if not lifelines.is_last(number, group):
            return None
        self._take_back(number)
        return f"job {lifelines.dependant(number, group).id} fits on no other node of {group}"

    def _is_welcome(self, number: int) -> bool:
        """Whether it may stay where it came from."""
        home = self._board.nodes[number].group
        return home is None or bool(self._board.eligible[home] >> number & 1)

    def _take_back(self, number: int) -> None:
        board = self._board
        board.move(number, board.nodes[number].group, board.why.get(number))


def _bar(move: Move, node: NodeState) -> str | None:
    return next((bar.reason for bar in node.barred if bar.group == move.destination), None)
