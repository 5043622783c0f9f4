"""The steps of a move on one Kubernetes cluster."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from reconciler.drivers.interface import (
    Context,
    Driver,
    Observation,
    Sighting,
    Sightings,
    all_unknown,
    all_unread,
    with_errors,
)
from reconciler.drivers.kubernetes import demand, eviction, patches
from reconciler.drivers.kubernetes.diagnosis import check_access, check_lists, check_nodes
from reconciler.drivers.kubernetes.kubectl import NODES, PODS, Kubectl
from reconciler.drivers.kubernetes.objects import KubeNode, Pod
from reconciler.drivers.kubernetes.patches import Patch
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.sightings import Sighter
from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.drivers.kubernetes.typed import typed
from reconciler.model.errors import FailedError
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import why_barred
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
            sighter = self._read(*answers)
        except FailedError as error:
            return all_unread(self.groups, error)
        reading = sighter.reading
        sightings = sighter.sight(dict.fromkeys((*nodes, *reading.nodes, *reading.clashes)))
        consolidations = sighter.consolidations(sightings.values() if queue else ())
        targets = {uid: node for one in consolidations for uid, node in one.survey().items()}
        sightings = sighter.with_awaited(sightings)
        stuck = list(sighter.stuck(sightings))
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
            if move.destination is None or seen.held or why_barred(seen.barred, move.destination):
                return []
            unreplaced = bool(seen.awaited)
            return patches.join(node, self._labels, move.destination, unreplaced=unreplaced)

        after = self._take(moves, join)
        unheld = (move for move in moves if not after[move.node].held)
        bars = {m.node: why_barred(after[m.node].barred, m.destination) for m in unheld}
        return with_errors(after, bars)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        requeued = [m.node for m in moves if m.evict or m.source not in self._consolidating]
        try:
            sighter = self._read()
            rounds = (
                c.next_round(names) for c in sighter.consolidations(sighter.sight(names).values())
            )
            services = {name: pods for each in rounds for name, pods in each.items()}
            due = sighter.requeueable(sighter.sight(requeued))
            due |= {name: [*due.get(name, ()), *pods] for name, pods in services.items()}
            # The API server knows of budgets that we may not list, and of admission webhooks.
            refused = self._evict(due, dry_run=True)
            moving = [move for move in moves if move.node in services and move.node not in refused]
            unnoted = self._note_evictions(sighter, moving, services)
            due = {n: pods for n, pods in due.items() if n not in refused and n not in unnoted}
            answers = refused | self._evict(due, dry_run=False)
            sighter = self._read() if due else sighter
        except FailedError as error:
            return all_unknown(names, error)
        after = sighter.with_awaited(sighter.sight(names), evicting=set(requeued))
        for name, complaint in unnoted.items():
            after[name] = replace(after[name], error=complaint, immovable=complaint)
        for name, (pod, result) in answers.items():
            if _is_failure(result):
                why = f"pod {pod.name} can't be evicted: {result.complaint}"
                immovable = why if pod in services.get(name, ()) else after[name].immovable
                after[name] = replace(after[name], error=why, awaited=why, immovable=immovable)
            elif name in refused and _NOT_NOW in result.stderr and sighter.reading.budgets is None:
                why = f"pod {pod.name} is kept for now by a disruption budget, which can't be read"
                after[name] = replace(after[name], awaited=why)
        return after

    def stop(self, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        try:
            sighter = self._read()
            reading = sighter.reading
            fenced = [
                n for n, seen in sighter.sight(names).items() if seen.drained and not seen.held
            ]
            pods = [(name, pod) for name in fenced for pod in reading.work_on(name)]
            commands = [self._kubectl.delete(pod, eviction.grace_s(pod)) for _, pod in pods]
            errors = {
                name: f"pod {pod.name} can't be deleted: {result.complaint}"
                for (name, pod), result in zip(pods, self.context.runner.run(commands), strict=True)
                if _is_failure(result)
            }
            # Its time is up, so it waits for no replacement either.
            errors |= self._note(reading, dict.fromkeys(fenced))
            sighter = self._read() if fenced else sighter
        except FailedError as error:
            return all_unknown(names, error)
        return with_errors(sighter.with_awaited(sighter.sight(names)), errors)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        try:
            sighter = self._read()
        except FailedError as error:
            remedy = "Install kubectl there, with a kubeconfig that may list nodes and pods."
            return [Finding("error", "kubernetes", str(error), remedy)]
        consolidates = bool(self._consolidating)
        evicts = consolidates or any(group.requeue for group in self.groups.values())
        return [
            *check_access(self._kubectl, evicts=evicts, deletes=self._may_time_out()),
            *check_lists(
                sighter.reading, self._kubectl.host, evicts=evicts, consolidates=consolidates
            ),
            *check_nodes(sighter.sight(nodes)),
        ]

    def _read(self, *first_pages: Result) -> Sighter:
        reading = Reading(self._kubectl, self.context, *first_pages)
        return Sighter(reading, self.groups, self._labels, self.context)

    def _note_evictions(
        self, sighter: Sighter, moves: Sequence[Move], due: _Pods
    ) -> dict[str, str]:
        """A node that would not go back into service needn't wait for its last replacements."""
        records: dict[str, str | None] = {}
        for move in moves:
            left = sum(pod.never_ends for pod in sighter.reading.work_on(move.node))
            is_done = move.is_final and left == len(due[move.node])
            records[move.node] = None if is_done else sighter.replacements.record(due[move.node])
        return self._note(sighter.reading, records)

    def _note(self, reading: Reading, records: Mapping[str, str | None]) -> dict[str, str]:
        """Returns what went wrong, by node."""
        notes = ((n, patches.note_evictions(reading.nodes[n], records[n])) for n in records)
        said = self._send({n: msgspec.json.encode(p).decode() for n, p in notes if p}, reading)
        return {name: complaint for name, complaint in said.items() if complaint}

    def _close(self, move: Move, node: KubeNode, seen: Sighting) -> Patch:
        if seen.stuck:
            return []
        fleet = self.context.fences.fleet
        return patches.close(node, fleet, move.destination or "", inherited=bool(seen.refence))

    def _may_time_out(self) -> bool:
        owners = {owner.name: owner for owner in self.context.owners.values()}.values()
        return any(group.may_time_out(owners) for group in self.groups.values())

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
                sighter = self._read(*self.context.runner.run(self.probes(names, queue=False)))
                reading, seen = sighter.reading, sighter.sight(names)
                due = _due(moves, step, reading, seen)
                fresh = {name: patch for name, patch in due.items() if tried.get(name) != patch}
                if not fresh or not attempts_left:
                    break
                complaints |= self._send(fresh, reading)
                tried |= fresh
        except FailedError as error:
            return all_unknown(names, error)
        undone = "something else keeps changing the node in Kubernetes"
        errors = {name: complaints.get(name) or undone for name in due}
        return with_errors(sighter.with_awaited(seen), errors)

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


def _is_failure(result: Result) -> bool:
    return not result.ok and not any(word in result.stderr for word in _NOT_FAILURES)
