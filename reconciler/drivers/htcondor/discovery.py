"""A live HTCondor pool, for `reconcile init`."""

from collections.abc import Iterable
from functools import cached_property

from reconciler.drivers.discovery import Found, FoundGroup, Source
from reconciler.drivers.htcondor import mark
from reconciler.drivers.htcondor.driver import HTCondorDriver
from reconciler.drivers.htcondor.reading import Reading
from reconciler.drivers.htcondor.spec import HTCondorSpec
from reconciler.drivers.htcondor.tools import Tools
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet
from reconciler.model.names import fold
from reconciler.model.policy import Group

_GROUP = "htcondor"


class HTCondorSource(Source):
    @cached_property
    def _spec(self) -> HTCondorSpec:
        return HTCondorSpec((self.hosts[0].name,))

    def names(self) -> Iterable[str]:
        return Reading(Tools(self._spec, self.runner), {}).machines

    def discover(self, fleet: Fleet) -> Found:
        reading = Reading(Tools(self._spec, self.runner), fleet)
        if not reading.startds:
            raise FailedError(
                "The HTCondor pool has no startd that the inventory lists, by name or by "
                "reconcile_name."
            )
        group = Group(_GROUP, self._spec, frozenset(reading.startds))
        # As for a plan. Without the queue, the driver would ask every startd in turn.
        seen = self.observe(HTCondorDriver(group, self.context(fleet)), queue=True).nodes
        nodes = {name: seen[name] for name in group.nodes}
        members = frozenset(name for name in nodes if nodes[name].groups)
        bare = [name for name in members if nodes[name].anchored]
        advice = [f"Before {fold(bare)} can be lent, set them up: {mark.SET_UP}"] if bare else []
        return Found(
            f"the HTCondor pool of {self.hosts[0].name}",
            # Nodes that are set up but have no mark are closed, until a run opens them.
            [FoundGroup(_GROUP, nodes, members, advice=advice, adopts=_unmarked(reading))],
            frozenset(reading.node_of.get(machine, machine) for machine in reading.machines),
        )


def _unmarked(reading: Reading) -> frozenset[str]:
    return frozenset(name for name, its in reading.startds.items() if its[0].mark == mark.NONE)


SOURCE = HTCondorSource
