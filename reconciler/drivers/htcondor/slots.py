"""The slots of a pool, gathered by startd."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from reconciler.drivers.htcondor import mark
from reconciler.drivers.htcondor.table import Table, flag, number, text
from reconciler.model.frozen import frozen

NOT_GLIDEIN = "GLIDEIN_Site is undefined && GLIDEIN_Name is undefined && IS_GLIDEIN =!= true"
"""A glidein is a startd inside another scheduler's job."""
NOT_DYNAMIC = "DynamicSlot =!= true"
PARALLEL_UNIVERSE = 11

_FREE = ("Unclaimed", "Owner", "Drained")
_READS_MARK = f'regexp("{mark.ATTRIBUTE}", unparse(Start))'


@frozen
class Slot:
    name: str = text("Name")
    machine: str = text("toLower(Machine)")
    address: str = text("MyAddress")
    daemon_started: int = number("DaemonStartTime")
    is_dynamic: bool = flag("DynamicSlot")
    state: str = text("State")
    children: int = number("NumDynamicSlots")
    obeys_mark: bool = flag(f"{NOT_DYNAMIC} && {_READS_MARK} && !{mark.start_if(mark.NONE)}")
    refuses_jobs: bool = flag(f"{NOT_DYNAMIC} && !{mark.start_if(mark.IN)}")
    """The site's own part of START is false, whatever the job."""
    matches_nothing: bool = flag(f"{NOT_DYNAMIC} && !Requirements")
    mark: str = text(mark.ATTRIBUTE)
    is_draining: bool = flag("Draining")
    drain_reason: str = text("DrainReason")
    total_cpus: int = number("TotalCpus")
    total_memory_mib: int = number("TotalMemory")
    total_gpus: int = number("TotalGPUs")
    cpus: int = number("Cpus")
    memory_mib: int = number("Memory")
    gpus: int = number("GPUs")
    job: str = text("GlobalJobId")
    user: str = text("RemoteOwner")
    universe: int = number("JobUniverse")
    job_started: int = number("JobStart")

    @property
    def is_busy(self) -> bool:
        return self.state not in _FREE or self.children > 0


SLOTS = Table(Slot)

Startd = Sequence[Slot]
"""Its slots, of which the first is not dynamic if any is not."""


def by_machine(slots: Iterable[Slot]) -> dict[str, list[Startd]]:
    named: dict[tuple[str, str], list[Slot]] = defaultdict(list)
    for slot in slots:
        named[slot.machine, slot.name.split("@", 1)[-1]].append(slot)
    machines: dict[str, list[Startd]] = defaultdict(list)
    for (machine, _), its in named.items():
        # The collector keeps the slots of a startd that was killed, beside those of the next.
        latest = max(slot.daemon_started for slot in its)
        current = (slot for slot in its if slot.daemon_started == latest)
        machines[machine].append(sorted(current, key=lambda slot: (slot.is_dynamic, slot.name)))
    return dict(machines)


def spellings(machines: Iterable[str]) -> dict[str, str]:
    """Each machine under its name, and under its short name if no other has that."""
    full = {machine: machine for machine in machines}
    count = Counter(machine.partition(".")[0] for machine in full)
    short = ((machine.partition(".")[0], machine) for machine in full)
    return {name: machine for name, machine in short if count[name] == 1} | full
