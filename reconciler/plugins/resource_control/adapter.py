"""A ResourceControl, which takes one node a call, as a driver, which takes batches."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.plugins.loading import describe_exception
from reconciler.plugins.resource_control.api import Control
from reconciler.plugins.wire import MisconductError
from reconciler.remote.commands import Result

_BUSY = ("alloc", "allocated", "mix", "mixed", "comp", "completing")
_OUT = ("drain", "drained")

_BUSY_CODE = 3
_REMOVED_CODES = (0, 4)
_ADDED_CODES = (0, 7, 8)


class Adapter(Driver):
    # The interface has no drain: a node takes work until it is seen idle and is removed.
    shows_drains = False

    def __init__(
        self, group: Group, context: Context, control: Control, progress: Callable[[], None]
    ) -> None:
        super().__init__([group], context)
        self._group = group.name
        self._control = control
        self._progress = progress
        self._member: dict[str, bool] = {}
        """Nodes that we have seen at work or taken out, which is newer than `context.recorded`."""

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        if not self._control.check_resource_manager_installed():
            raise MisconductError("says that its resource manager is not installed or not running.")
        return Observation({node: self._guarded(self._sight, node) for node in nodes})

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return {move.node: self._guarded(self._sight, move.node) for move in moves}

    def remove(self, moves: Sequence[Move]) -> Sightings:
        # A retired node that is held is out of service already, and only has to be let go of.
        self._member |= {move.node: False for move in moves if move.cause == "retire"}
        return {move.node: self._guarded(self._remove, move.node) for move in moves}

    def add(self, moves: Sequence[Move]) -> Sightings:
        return {move.node: self._guarded(self._add, move.node) for move in moves}

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        seen = self.observe(nodes, (), queue=False).nodes
        remedy = "Set reconcile_name, or leave it out of the group's nodes."
        return [
            Finding("error", self._group, sighting.unknown, remedy, (node,))
            if sighting.unknown
            else Finding("ok", self._group, "its state can be read", nodes=(node,))
            for node, sighting in seen.items()
        ]

    def _guarded(self, action: Callable[[str], Sighting], node: str) -> Sighting:
        self._progress()
        try:
            return action(node)
        except Exception as error:
            cause = f"the plugin of {self._group} raised {describe_exception(error)}"
            return Sighting(unknown=cause, error=cause)

    def _sight(self, node: str) -> Sighting:
        code, said = self._control.check_node_state(self._name(node))
        if code != 0:
            return Sighting(unknown=f"check_node_state returned {code}: {said}")
        state, member = said.strip().lower(), (self._group,)
        # A star is "not responding", which a node also is for a moment after it is resumed.
        base, absent = state.removesuffix("*"), state.endswith("*")
        held = f"its state in {self._group} is {state}"
        if base == "idle" or base in _BUSY:
            self._member.setdefault(node, True)
            why = held if absent else ""
            return Sighting(member, open=True, busy=base in _BUSY, held=why, absent=absent)
        recorded = self._member.get(node, node in self.context.recorded.get(self._group, ()))
        if state not in _OUT:
            groups = member if recorded else ()
            return Sighting(groups, held=held, absent=absent, halted=recorded and not absent)
        if recorded:
            return Sighting(member, held=f"drained in {self._group} by someone else", halted=True)
        return Sighting()

    def _remove(self, node: str) -> Sighting:
        before = self._sight(node)
        if not before.open or before.busy or before.held or not self.context.may_write():
            return before
        code, said = self._control.remove_node_from_resource_pool(self._name(node))
        if code == _BUSY_CODE:
            return replace(self._sight(node), busy=True)
        # The state counts for more than the code, which a plugin may guess from a tool's messages.
        _, state = self._control.check_node_state(self._name(node))
        if code not in _REMOVED_CODES and str(state).strip().lower() not in _OUT:
            return _refused(self._sight(node), code, said)
        self._member[node] = False
        return self._sight(node)

    def _add(self, node: str) -> Sighting:
        before = self._sight(node)
        if before.groups or before.held or before.unknown or not self.context.may_write():
            return before
        code, said = self._control.add_node_to_resource_pool(self._name(node))
        after = self._sight(node)
        self._member[node] = bool(after.groups)
        return after if code in _ADDED_CODES or after.open else _refused(after, code, said)

    def _name(self, node: str) -> str:
        return self.context.fleet[node].aliases[0]


def _refused(seen: Sighting, code: object, said: object) -> Sighting:
    """A node that has just become held was rightly left alone, which is no failure."""
    return seen if seen.held else replace(seen, error=f"the plugin returned {code}: {said}")
