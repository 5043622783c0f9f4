"""The steps of a move on one Kubernetes cluster."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.drivers.kubernetes import demand, eviction, fence, patches
from reconciler.drivers.kubernetes.consolidation import Consolidation
from reconciler.drivers.kubernetes.diagnosis import check_access, check_lists, check_nodes
from reconciler.drivers.kubernetes.eviction import Obstacle
from reconciler.drivers.kubernetes.kubectl import NODES, PODS, Kubectl
from reconciler.drivers.kubernetes.nodes import sight
from reconciler.drivers.kubernetes.objects import KubeNode, Pod, Taint
from reconciler.drivers.kubernetes.patches import Patch
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.replacements import Replacements
from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.drivers.kubernetes.typed import typed
from reconciler.model.errors import FailedError
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Problem, Stuck
from reconciler.remote.commands import Command, Result

_ATTEMPTS = 3
_NOT_NOW = b"(TooManyRequests)"
# A disruption budget says "not now", or the pod has gone or been replaced.
_NOT_FAILURES = (_NOT_NOW, b"(NotFound)", b"(Conflict)")

Step = Callable[[Move, KubeNode, Sighting], Patch]
_Pods = Mapping[str, Sequence[Pod]]
"""By the inventory name of their node."""


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """One driver for each cluster."""
    clusters: dict[object, list[Group]] = {}
    for group in groups:
        spec = KubernetesSpec.of(group)
        clusters.setdefault((spec.hosts, spec.context, spec.kubeconfig), []).append(group)
    return [KubernetesDriver(members, context) for members in clusters.values()]


class KubernetesDriver(Driver):
    def __init__(self, groups: Sequence[Group], context: Context) -> None:
        super().__init__(groups, context)
        self._kubectl = Kubectl(KubernetesSpec.of(groups[0]), context.runner)
        self._labels = {
            g.name: (KubernetesSpec.of(g).label, KubernetesSpec.of(g).value) for g in groups
        }
        self._consolidating = {group.name for group in groups if group.driver.consolidates}

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        return [self._kubectl.page(NODES), self._kubectl.page(PODS)]

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        try:
            reading = self._read(*answers)
        except FailedError as error:
            groups = tuple(self.groups)
            return Observation(problems=[Problem(str(error), groups, groups)])
        sightings = self._sight(reading, dict.fromkeys((*nodes, *reading.nodes, *reading.clashes)))
        wanted = (n for n, seen in sightings.items() if seen.busy and (queue or seen.drained))
        plans = self._consolidations(reading, {g for n in wanted for g in sightings[n].groups})
        targets = {uid: to for one in plans if queue for uid, to in one.survey().items()}
        sightings = self._with_awaited(reading, sightings, plans)
        stuck = list(self._stuck(reading, sightings))
        if not queue:
            return Observation(sightings, stuck=stuck)
        jobs = list(demand.waiting(reading, self.context.fleet, self.groups, self._labels))
        for name, node in reading.nodes.items():
            jobs += demand.running(name, node, reading.pods_on(name), self._labels, targets)
        # Two clusters never share a node's uid.
        uid = min((node.metadata.uid for node in reading.nodes.values()), default="")
        return Observation(sightings, jobs, cluster=uid, stuck=stuck)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        def close(move: Move, node: KubeNode, seen: Sighting) -> Patch:
            # The fence leaves a hold as it is, and keeps the node closed once that is lifted.
            must = move.cause in ("retire", "conflict")
            return self._close(move, node, seen) if must or not seen.held else []

        return self._take(moves, close)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        def leave(move: Move, node: KubeNode, seen: Sighting) -> Patch:
            if seen.held and move.cause != "retire":
                return []
            if seen.held and not (seen.drained or seen.stuck):
                return self._close(move, node, seen)
            return [] if seen.open or seen.busy else patches.leave(node, self._labels)

        return self._take(moves, leave)

    def add(self, moves: Sequence[Move]) -> Sightings:
        def join(move: Move, node: KubeNode, seen: Sighting) -> Patch:
            if move.destination is None or seen.held or _bar(move, seen):
                return []
            unreplaced = bool(seen.awaited)
            return patches.join(node, self._labels, move.destination, unreplaced=unreplaced)

        after = self._take(moves, join)
        bars = {m.node: _bar(m, after[m.node]) for m in moves if not after[m.node].held}
        return _with_errors(after, bars)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        try:
            reading = self._read()
            before = self._sight(reading, names)
            groups = {group for seen in before.values() for group in seen.groups}
            services = {
                name: pods
                for one in self._consolidations(reading, groups)
                for name, pods in one.next_round(names).items()
            }
            asked = {m.node for m in moves if m.evict or m.source not in self._consolidating}
            due = self._evictable(reading, {name: before[name] for name in names if name in asked})
            due = {
                name: [*due.get(name, ()), *services.get(name, ())] for name in (*due, *services)
            }
            # The API server knows of budgets that we may not list, and of admission webhooks.
            refused = self._evict(due, dry_run=True)
            services = {name: pods for name, pods in services.items() if name not in refused}
            unnoted = self._note_evictions(reading, services)
            due = {name: pods for name, pods in due.items() if name not in {*refused, *unnoted}}
            answers = refused | self._evict(due, dry_run=False)
            reading = self._read() if due else reading
        except FailedError as error:
            return _unknown(names, error)
        after = self._with_awaited(reading, self._sight(reading, names), evicting=asked)
        for name, complaint in unnoted.items():
            after[name] = replace(after[name], error=complaint, immovable=complaint)
        for name, (pod, result) in answers.items():
            if _is_failure(result):
                why = f"can't be evicted: {result.complaint}"
                after[name] = replace(after[name], error=f"pod {pod.name} {why}")
                if pod in services.get(name, ()) or (name in refused and name not in asked):
                    after[name] = replace(after[name], immovable=after[name].error)
            elif name in refused and _NOT_NOW in result.stderr and reading.budgets is None:
                why = "is kept for now by a disruption budget, which can't be read"
            else:
                continue
            after[name] = replace(after[name], awaited=f"pod {pod.name} {why}")
        return after

    def stop(self, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        try:
            reading = self._read()
            fenced = (n for n, s in self._sight(reading, names).items() if s.drained and not s.held)
            pods = [(name, pod) for name in fenced for pod in reading.work_on(name)]
            commands = [self._kubectl.delete(pod, eviction.grace_s(pod)) for _, pod in pods]
            errors = {
                name: f"pod {pod.name} can't be deleted: {result.complaint}"
                for (name, pod), result in zip(pods, self.context.runner.run(commands), strict=True)
                if _is_failure(result)
            }
            reading = self._read() if pods else reading
        except FailedError as error:
            return _unknown(names, error)
        return _with_errors(self._with_awaited(reading, self._sight(reading, names)), errors)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        try:
            reading = self._read()
        except FailedError as error:
            remedy = "Install kubectl there, with a kubeconfig that may list nodes and pods."
            return [Finding("error", "kubernetes", str(error), remedy)]
        consolidates = bool(self._consolidating)
        evicts = consolidates or any(group.requeue for group in self.groups.values())
        return [
            *check_access(self._kubectl, evicts=evicts, deletes=self._may_time_out()),
            *check_lists(reading, self._kubectl.host, evicts=evicts, consolidates=consolidates),
            *check_nodes(self._sight(reading, nodes)),
        ]

    def _read(self, *first_pages: Result) -> Reading:
        return Reading(self._kubectl, self.context, *first_pages)

    def _sight(self, reading: Reading, names: Iterable[str]) -> dict[str, Sighting]:
        specs = map(KubernetesSpec.of, self.groups.values())
        block_labels = [spec.block_label for spec in specs if spec.block_label]
        replacements = Replacements(reading, datetime.now(UTC))

        def one(name: str) -> Sighting:
            if shared := reading.clashes.get(name):
                return Sighting(unknown=f"shares the Kubernetes name {shared}: set reconcile_name")
            node, busy = reading.nodes.get(name), bool(reading.work_on(name))
            seen = sight(name, node, self._labels, self.context.fences, busy=busy)
            if not node:
                return replace(seen, anchored=reading.doubt)
            if seen.drained and (awaited := replacements.awaited(node)):
                seen = replace(seen, busy=True, awaited=awaited)
            block = next(filter(None, map(node.metadata.labels.get, block_labels)), None)
            return replace(seen, block=block) if block else seen

        return {name: one(name) for name in names}

    def _consolidations(self, reading: Reading, groups: Collection[str]) -> list[Consolidation]:
        if not (groups := sorted(self._consolidating.intersection(groups))):
            return []
        everyone, fleet = self._sight(reading, reading.nodes).items(), self.context.fences.fleet
        members = ({name: s for name, s in everyone if s.groups[:1] == (g,)} for g in groups)
        replacements = Replacements(reading, datetime.now(UTC))
        return [Consolidation(reading, each, replacements, fleet) for each in members]

    def _note_evictions(self, reading: Reading, due: _Pods) -> dict[str, str]:
        """Returns why it could not, for each node that has no record of them."""
        record, nodes = Replacements(reading, datetime.now(UTC)).record, reading.nodes
        notes = {name: patches.note_evictions(nodes[name], record(due[name])) for name in due}
        said = self._send({n: msgspec.json.encode(p).decode() for n, p in notes.items()}, reading)
        return {name: complaint for name, complaint in said.items() if complaint}

    def _close(self, move: Move, node: KubeNode, seen: Sighting) -> Patch:
        if seen.stuck:
            return []
        fleet = self.context.fences.fleet
        return patches.close(node, fleet, move.destination or "", inherited=bool(seen.refence))

    def _taint(self, seen: Sighting) -> Taint:
        return fence.taint_for(self.context.fences.fleet, seen.fenced_for or "")

    def _requeues(self, seen: Sighting) -> bool:
        return any(self.groups[group].requeue for group in seen.groups)

    def _may_time_out(self) -> bool:
        owners = {owner.name: owner for owner in self.context.owners.values()}.values()
        return any(group.may_time_out(owners) for group in self.groups.values())

    def _times_out(self, name: str, seen: Sighting) -> bool:
        """Whether the pods of a fenced node are stopped in the end."""
        owner = self.context.owners.get(name)
        if owner and owner.name == seen.fenced_for and owner.loans.recall_s is not None:
            return True
        return any(self.groups[group].drain_timeout_s is not None for group in seen.groups)

    def _obstacles(
        self, reading: Reading, name: str, seen: Sighting, *, evicting: bool = False
    ) -> list[Obstacle]:
        if evicting or self._requeues(seen):
            found = eviction.obstacles(reading, name, self._taint(seen))
        else:
            why = "its group lacks `consolidate: true`"
            pods = reading.work_on(name) if seen.drained else ()
            found = [Obstacle(p, why if p.never_ends else "") for p in pods if not p.is_terminating]
        return [one for one in found if not self._is_consolidated(one.pod, seen)]

    def _is_consolidated(self, pod: Pod, seen: Sighting) -> bool:
        return pod.never_ends and not self._consolidating.isdisjoint(seen.groups)

    def _with_awaited(
        self,
        reading: Reading,
        sightings: Sightings,
        plans: Sequence[Consolidation] | None = None,
        evicting: Collection[str] = (),
    ) -> dict[str, Sighting]:
        if plans is None:
            draining = (seen for seen in sightings.values() if seen.busy and seen.drained)
            plans = self._consolidations(reading, {g for seen in draining for g in seen.groups})

        def one(name: str, seen: Sighting) -> Sighting:
            found = self._obstacles(reading, name, seen, evicting=name in evicting)
            seen = replace(seen, awaited=seen.awaited or eviction.describe(reading, found))
            for plan in plans:
                seen = plan.sighting(name, seen)
            return seen

        return {name: one(name, seen) if seen.busy else seen for name, seen in sightings.items()}

    def _stuck(self, reading: Reading, sightings: Sightings) -> Iterator[Stuck]:
        for name, seen in sightings.items():
            if not (seen.drained and seen.busy):
                continue
            if seen.fenced_for and not (seen.groups or seen.fenced_for in self.groups):
                taint = self._taint(seen)
                ways = ((pod, eviction.ignores_fence(pod, taint)) for pod in reading.work_on(name))
                if found := [Obstacle(pod, how) for pod, how in ways if how]:
                    what = eviction.describe(reading, found)
                    yield Stuck(name, f"it is meant for {seen.fenced_for}, but {what}")
                    continue
            if self._times_out(name, seen):
                continue
            if any(one.needs_a_person for one in self._obstacles(reading, name, seen)):
                yield Stuck(name, f"it can't be emptied: {seen.awaited}")

    def _evictable(self, reading: Reading, sightings: Sightings) -> _Pods:
        """The work on each fenced node that eviction would empty."""
        due: dict[str, list[Pod]] = {}
        chosen: list[Pod] = []
        for name, seen in sightings.items():
            pods = [pod for pod in reading.work_on(name) if not pod.is_terminating]
            pods = [pod for pod in pods if not self._is_consolidated(pod, seen)]
            if not (pods and seen.drained) or seen.held:
                continue
            if not eviction.obstacles(reading, name, self._taint(seen), chosen):
                due[name] = pods
                chosen += pods
        return due

    def _evict(self, due: _Pods, *, dry_run: bool) -> dict[str, tuple[Pod, Result]]:
        """Returns the worst refusal on each node that had one."""
        pods = [(name, pod) for name, theirs in due.items() for pod in theirs]
        commands = [self._kubectl.evict(pod, dry_run=dry_run) for _, pod in pods]
        results = zip(pods, self.context.runner.run(commands), strict=True)
        ranked = sorted(results, key=lambda pair: _is_failure(pair[1]))
        return {name: (pod, result) for (name, pod), result in ranked if not result.ok}

    def _take(self, moves: Sequence[Move], step: Step) -> Sightings:
        """Read, patch and read back. A node that changed under its patch gets a new one."""
        names = [move.node for move in moves]
        tried: dict[str, str] = {}
        complaints: dict[str, str] = {}
        try:
            for attempts_left in range(_ATTEMPTS, -1, -1):
                reading = self._read(*self.context.runner.run(self.probes(names, queue=False)))
                seen = self._sight(reading, names)
                due = _due(moves, step, reading, seen)
                fresh = {name: patch for name, patch in due.items() if tried.get(name) != patch}
                if not fresh or not attempts_left:
                    break
                complaints |= self._send(fresh, reading)
                tried |= fresh
        except FailedError as error:
            return _unknown(names, error)
        undone = "something else keeps changing the node in Kubernetes"
        errors = {name: complaints.get(name) or undone for name in due}
        return _with_errors(self._with_awaited(reading, seen), errors)

    def _send(self, due: Mapping[str, str], reading: Reading) -> dict[str, str]:
        """Returns what kubectl said against each node's batch."""
        batches = defaultdict(list)
        for name, patch in due.items():
            batches[patch].append(reading.nodes[name].metadata.name)
        commands = [
            replace(self._kubectl.patch(nodes, patch), typed=typed(nodes, patch))
            for patch, nodes in batches.items()
        ]
        results = zip(batches, self.context.runner.run(commands), strict=True)
        said = {patch: "" if result.ok else result.complaint for patch, result in results}
        return {name: said[patch] for name, patch in due.items()}


def _due(moves: Sequence[Move], step: Step, reading: Reading, seen: Sightings) -> dict[str, str]:
    due = {}
    for move in moves:
        node, sighting = reading.nodes.get(move.node), seen[move.node]
        if node and (patch := step(move, node, sighting)):
            due[move.node] = msgspec.json.encode(patch).decode()
    return due


def _bar(move: Move, seen: Sighting) -> str:
    return next((bar.reason for bar in seen.barred if bar.group == move.destination), "")


def _is_failure(result: Result) -> bool:
    return not result.ok and not any(word in result.stderr for word in _NOT_FAILURES)


def _with_errors(seen: Sightings, errors: Mapping[str, str]) -> Sightings:
    return {name: replace(one, error=errors.get(name) or one.error) for name, one in seen.items()}


def _unknown(names: Iterable[str], error: FailedError) -> Sightings:
    return dict.fromkeys(names, Sighting(unknown=str(error), error=str(error)))
