"""One look at a pool, by the inventory's names."""

from collections.abc import Iterable

from reconciler.drivers.htcondor.slots import SLOTS, Startd, by_machine, spellings
from reconciler.drivers.htcondor.tools import Tools
from reconciler.drivers.naming import match_names
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet
from reconciler.remote.commands import Result


class Reading:
    def __init__(self, tools: Tools, fleet: Fleet, fetched: Result | None = None) -> None:
        """Raises FailedError if the collector can't be read."""
        self._tools = tools
        self.machines = by_machine(tools.read_slots(fetched))
        spelled = spellings(self.machines)
        names = match_names(fleet, lambda alias: alias.lower() in spelled)
        self.node_of: dict[str, str] = {}
        """By machine."""
        self.startds: dict[str, Startd] = {}
        self.unclear: dict[str, str] = {}
        """Why we can't tell which startd is the node's."""
        self.silent: dict[str, str] = {}
        """The collector has the node, and its startd gave this error."""
        for name, alias in (*names.in_scheduler.items(), *names.clashes.items()):
            machine = spelled[alias.lower()]
            if (first := self.node_of.setdefault(machine, name)) != name:
                why = f"shares the HTCondor name {machine}: set reconcile_name"
                self.unclear |= dict.fromkeys((first, name), why)
                self.startds.pop(first, None)
            elif len(self.machines[machine]) > 1:
                self.unclear[name] = "it runs several startds, and we could close only one"
            else:
                [self.startds[name]] = self.machines[machine]

    def address(self, name: str) -> str:
        return self.startds[name][0].address

    def refresh(self, names: Iterable[str]) -> None:
        """Ask these nodes' own startds."""
        names = [name for name in names if name in self.startds]
        questions = [self._tools.slots_of(self.address(name)) for name in names]
        for name, answer in zip(names, self._tools.runner.run(questions), strict=True):
            try:
                found = by_machine(SLOTS.read(answer)).get(self.startds[name][0].machine)
                if not found:
                    raise FailedError("it lists no slots")
                self.startds[name] = found[0]
            except FailedError as error:
                self.silent[name] = str(error)
                del self.startds[name]
