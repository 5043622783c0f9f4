"""HTCondor's own commands, run on the first of a group's hosts that answers."""

import shlex
from collections.abc import Sequence

from reconciler.drivers.failover import Failover
from reconciler.drivers.htcondor import mark
from reconciler.drivers.htcondor.slots import NOT_GLIDEIN, SLOTS, Slot
from reconciler.drivers.htcondor.spec import HTCondorSpec
from reconciler.remote.commands import Command, Result, Runner


class Tools(Failover):
    def __init__(self, spec: HTCondorSpec, runner: Runner) -> None:
        super().__init__(spec.hosts, runner)
        # Not every tool takes -pool beside an address.
        self._pool = ("env", f"_CONDOR_COLLECTOR_HOST={spec.collector}") if spec.collector else ()

    def line(self, tool: str, *arguments: str) -> str:
        return shlex.join([*self._pool, tool, *arguments])

    def command(self, tool: str, *arguments: str, writes: bool = False) -> Command:
        return Command(self.host, self.line(tool, *arguments), writes=writes)

    def slots(self) -> Command:
        return self.command("condor_status", "-constraint", NOT_GLIDEIN, *SLOTS.options)

    def read_slots(self, fetched: Result | None = None) -> list[Slot]:
        """What the collector has, or FailedError. `fetched` is the answer to `slots`."""
        return self._ask("HTCondor's slots", self.slots, SLOTS.read, fetched)

    def slots_of(self, address: str) -> Command:
        """From the startd itself, since the collector may be minutes behind."""
        return self.command("condor_status", "-direct", address, *SLOTS.options)

    def settings(self, address: str, names: Sequence[str]) -> Command:
        """Prints a line for each."""
        return self.command("condor_config_val", "-address", address, "-startd", *names)

    def set_mark(self, node: str, address: str, value: str) -> Command:
        setting = f'{mark.ATTRIBUTE} = "{value}"'
        write = self.line("condor_config_val", "-address", address, "-startd", "-set", setting)
        script = f"{write} && {self.line('condor_reconfig', '-addr', address)}"
        return Command(self.host, script, writes=True, label=f"mark {node} {value}")

    def vacate(self, address: str, *, fast: bool) -> Command:
        how = "-fast" if fast else "-graceful"
        return self.command("condor_vacate", how, "-addr", address, writes=True)
