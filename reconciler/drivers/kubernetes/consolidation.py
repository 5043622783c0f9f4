"""Which nodes' services could move to other members, and which pods may be evicted next."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from reconciler.drivers.interface import Sighting, Sightings
from reconciler.drivers.kubernetes import budgets, eviction, fence
from reconciler.drivers.kubernetes.objects import Pod
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.replacements import Replacements, owner_of
from reconciler.drivers.kubernetes.rescheduling import Placement, Rescheduler, bulk
from reconciler.drivers.kubernetes.resources import requests


def taking_pods(nodes: Sightings) -> list[str]:
    return [name for name, seen in nodes.items() if seen.open and not seen.held]


class Consolidation:
    """Of one group. Fenced nodes are tried first and then the emptiest, each on top of the last."""

    def __init__(
        self, reading: Reading, members: Sightings, replacements: Replacements, fleet: str
    ) -> None:
        self._reading, self._replacements = reading, replacements
        self._members, self._taint = members, fence.taint_for(fleet, "")
        self._services = {
            name: pods
            for name in members
            if (pods := [pod for pod in reading.work_on(name) if pod.never_ends])
        }
        self._paper = Rescheduler(reading, taking_pods(members))
        self._under_way = any(seen.awaited for seen in members.values())
        self._placed: dict[str, list[Placement]] = {}
        self._immovable: dict[str, str] = {}
        for name in sorted(name for name, seen in members.items() if seen.drained):
            if why := replacements.failure(name):
                self._immovable[name] = why
            elif name in self._services:
                self._try(name)

    def survey(self) -> Mapping[str, str]:
        """Also try the nodes that are in service. Returns each particular pod's target, by uid."""
        fenced = set(self._placed)
        receivers = {one.target for placed in self._placed.values() for one in placed}
        later = []
        for name in filter(self._services.__contains__, reversed(self._paper.members)):
            if name in receivers:
                later.append(name)
            else:
                receivers.update(one.target for one in self._try(name))
        # The planner may want one of those that took pods instead, as for its hardware.
        self._paper.undo(*(self._placed[name] for name in self._placed if name not in fenced))
        for name in later:
            self._try(name, keep=False)
        placements = (one for placed in self._placed.values() for one in placed)
        return {one.pod.metadata.uid: one.target for one in placements if one.particular}

    def sighting(self, name: str, seen: Sighting) -> Sighting:
        if why := self._immovable.get(name):
            return replace(seen, immovable=why, awaited=why if seen.drained else seen.awaited)
        if seen.drained and name in self._placed:
            # While nothing is awaited, `evict` is asked again.
            return replace(seen, awaited=self._members[name].awaited)
        return seen

    def next_round(self, names: Collection[str]) -> dict[str, list[Pod]]:
        """What may go now from these fenced nodes, whose earlier pods have all been replaced."""
        waiting = [
            (name, one.pod)
            for name in names
            if name in self._placed and not self._members[name].held
            for one in self._placed[name]
        ]
        self._paper.undo(*self._placed.values())
        if not waiting:
            return {}
        spent: Counter[object] = Counter()
        due: dict[str, list[Pod]] = {}
        for name, pod in self._in_any_order(waiting):
            if not (self._members[name].awaited or self._replacements.is_starting(pod)):
                key, most = self._allowance(pod)
                spent[key] += 1
                if spent[key] <= most:
                    due.setdefault(name, []).append(pod)
        return due

    def _in_any_order(self, waiting: Sequence[tuple[str, Pod]]) -> Iterator[tuple[str, Pod]]:
        """The scheduler may not pack them as we did. Where room is tight, only the largest go."""
        kinds = {owner_of(pod): (name, pod) for name, pod in waiting}
        choices = (islice(self._paper.targets(pod, n), len(waiting)) for n, pod in kinds.values())
        if all(len(list(nodes)) == len(waiting) for nodes in choices):
            return iter(waiting)
        placed = (one for each in self._placed.values() for one in each)
        particular = {one.pod.metadata.uid for one in placed if one.particular}
        pods = (pod for _, pod in waiting)
        first = max(pods, key=lambda pod: (pod.metadata.uid in particular, bulk(pod)))
        if first.metadata.uid in particular:
            return (pair for pair in waiting if owner_of(pair[1]) == owner_of(first))
        return (pair for pair in waiting if requests(pair[1]) == requests(first))

    def _allowance(self, pod: Pod) -> tuple[object, int]:
        """With no budget to say more, a workload loses one pod at a time."""
        for budget in self._reading.budgets or ():
            if budgets.covers(budget, pod):
                return budget.metadata.uid, budget.status.disruptions_allowed
        return owner_of(pod), 1

    def _try(self, name: str, *, keep: bool = True) -> list[Placement]:
        pods = self._services[name]
        if why := self._obstacle(name, pods):
            self._immovable[name] = why
            return []
        found = self._paper.vacate(name, pods, keep=keep)
        if isinstance(found, list):
            self._placed[name] = found
            return found
        # Where only room is in question the planner judges, since it knows which nodes will stay.
        if self._members[name].drained or any(self._paper.is_particular(p, name) for p in pods):
            self._immovable[name] = f"pod {found[0].name} {found[1]}"
        return []

    def _obstacle(self, name: str, pods: Sequence[Pod]) -> str:
        if self._reading.budgets is None:
            return "kubectl can't list poddisruptionbudgets"
        for one in eviction.obstacles(self._reading, name, self._taint):
            if one.pod.never_ends and not (one.passes and self._under_way):
                return f"pod {one.pod.name} {one.why}"
        for pod in pods:
            if why := self._paper.doubt(pod) or self._replacements.risk(pod):
                return f"pod {pod.name} {why}"
        return ""
