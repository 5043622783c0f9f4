"""What one reading says of each node: its state, and what would keep it from being emptied."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from reconciler.drivers.interface import Context, Sighting, Sightings
from reconciler.drivers.kubernetes import eviction, fence
from reconciler.drivers.kubernetes.consolidation import Consolidation, taking_pods
from reconciler.drivers.kubernetes.eviction import Obstacle
from reconciler.drivers.kubernetes.nodes import Labels, sight
from reconciler.drivers.kubernetes.objects import Pod, Taint
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.replacements import Replacements
from reconciler.drivers.kubernetes.rescheduling import Rescheduler
from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.model.policy import Group
from reconciler.model.snapshot import Stuck


class Sighter:
    def __init__(
        self, reading: Reading, groups: Mapping[str, Group], labels: Labels, context: Context
    ) -> None:
        self.reading, self.replacements = reading, Replacements(reading, datetime.now(UTC))
        self._groups, self._labels, self._context = groups, labels, context
        self._consolidating = {name for name in groups if groups[name].driver.consolidates}
        self._consolidations: dict[str, Consolidation] = {}
        self._paper: Rescheduler | None = None

    def sight(self, names: Iterable[str]) -> dict[str, Sighting]:
        """Of what is `awaited`, these name only the replacements of pods that we have evicted."""
        reading, specs = self.reading, map(KubernetesSpec.of, self._groups.values())
        block_labels = [spec.block_label for spec in specs if spec.block_label]

        def one(name: str) -> Sighting:
            if shared := reading.clashes.get(name):
                return Sighting(unknown=f"shares the Kubernetes name {shared}: set reconcile_name")
            node, busy = reading.nodes.get(name), bool(reading.work_on(name))
            seen = sight(name, node, self._labels, self._context.fences, busy=busy)
            if not node:
                return replace(seen, anchored=reading.doubt)
            if seen.drained and (awaited := self.replacements.awaited(node)):
                seen = replace(seen, busy=True, awaited=awaited)
            block = next(filter(None, map(node.metadata.labels.get, block_labels)), None)
            return replace(seen, block=block) if block else seen

        return {name: one(name) for name in names}

    def consolidations(self, sightings: Iterable[Sighting]) -> list[Consolidation]:
        """One for each group that consolidates, and has a busy node among these."""
        made, fleet = self._consolidations, self._context.fences.fleet
        groups = self._consolidating.intersection(g for s in sightings if s.busy for g in s.groups)
        for group in groups - made.keys():
            everyone = self.sight(self.reading.nodes).items()
            members = {name: seen for name, seen in everyone if seen.groups[:1] == (group,)}
            made[group] = Consolidation(self.reading, members, self.replacements, fleet)
        return [made[group] for group in sorted(groups)]

    def with_awaited(
        self, sightings: Sightings, evicting: Collection[str] = ()
    ) -> dict[str, Sighting]:
        self.consolidations(seen for seen in sightings.values() if seen.drained)

        def one(name: str, seen: Sighting) -> Sighting:
            found = self._obstacles(name, seen, evicting=name in evicting)
            seen = replace(seen, awaited=seen.awaited or eviction.describe(self.reading, found))
            for consolidation in self._consolidations.values():
                seen = consolidation.sighting(name, seen)
            return seen

        return {name: one(name, seen) if seen.busy else seen for name, seen in sightings.items()}

    def stuck(self, sightings: Sightings) -> Iterator[Stuck]:
        reading = self.reading
        for name, seen in sightings.items():
            if not (seen.drained and seen.busy):
                continue
            if seen.fenced_for and not (seen.groups or seen.fenced_for in self._groups):
                taint = self._taint(seen)
                ways = ((pod, eviction.ignores_fence(pod, taint)) for pod in reading.work_on(name))
                if found := [Obstacle(pod, how) for pod, how in ways if how]:
                    what = eviction.describe(reading, found)
                    yield Stuck(name, f"it is meant for {seen.fenced_for}, but {what}")
                    continue
            if self._times_out(name, seen):
                continue
            if any(one.needs_a_person for one in self._obstacles(name, seen)):
                yield Stuck(name, f"it can't be emptied: {seen.awaited}")

    def requeueable(self, sightings: Sightings) -> dict[str, list[Pod]]:
        """The work on each fenced node that eviction would empty, less what is consolidated."""
        due: dict[str, list[Pod]] = {}
        chosen: list[Pod] = []
        for name, seen in sightings.items():
            work = (pod for pod in self.reading.work_on(name) if not pod.is_terminating)
            pods = [pod for pod in work if not self._is_consolidated(pod, seen)]
            if not (pods and seen.drained) or seen.held:
                continue
            kept = eviction.obstacles(self.reading, name, self._taint(seen), chosen)
            if not (kept or self._homeless(name, seen, keep=True)):
                due[name] = pods
                chosen += pods
        self._paper = None
        return due

    def _homeless(self, name: str, seen: Sighting, *, keep: bool = False) -> list[Obstacle]:
        """A service that would have nowhere to run again. With `keep`, its room is spoken for."""
        work = (pod for pod in self.reading.work_on(name) if not pod.is_terminating)
        services = [pod for pod in work if pod.never_ends and pod.controller]
        if not services or self._is_consolidated(services[0], seen):
            return []
        if self._paper is None:
            whole, labels, fences = (
                self.reading.with_outsiders(),
                self._labels,
                self._context.fences,
            )
            nodes = {
                n: sight(n, node, labels, fences, busy=False) for n, node in whole.nodes.items()
            }
            self._paper = Rescheduler(whole, taking_pods(nodes))
        found = self._paper.vacate(name, services, keep=keep)
        return [] if isinstance(found, list) else [Obstacle(*found, passes=True)]

    def _obstacles(
        self, name: str, seen: Sighting, *, evicting: bool = False
    ) -> Sequence[Obstacle]:
        if evicting or any(self._groups[group].requeue for group in seen.groups):
            found = eviction.obstacles(self.reading, name, self._taint(seen))
            found = found or self._homeless(name, seen)
        else:
            why = "its group lacks `consolidate: true`"
            pods = self.reading.work_on(name) if seen.drained else ()
            found = [Obstacle(p, why if p.never_ends else "") for p in pods if not p.is_terminating]
        return [one for one in found if not self._is_consolidated(one.pod, seen)]

    def _is_consolidated(self, pod: Pod, seen: Sighting) -> bool:
        return pod.never_ends and not self._consolidating.isdisjoint(seen.groups)

    def _times_out(self, name: str, seen: Sighting) -> bool:
        """Whether the pods of a fenced node are stopped in the end."""
        owner = self._context.owners.get(name)
        if owner and owner.name == seen.fenced_for and owner.loans.recall_s is not None:
            return True
        return any(self._groups[group].drain_timeout_s is not None for group in seen.groups)

    def _taint(self, seen: Sighting) -> Taint:
        return fence.taint_for(self._context.fences.fleet, seen.fenced_for or "")
