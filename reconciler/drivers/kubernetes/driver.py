"""The steps of a move on one Kubernetes cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.drivers.kubernetes import demand, patches
from reconciler.drivers.kubernetes.diagnosis import check_access, check_nodes
from reconciler.drivers.kubernetes.kubectl import NODES, PODS, Kubectl
from reconciler.drivers.kubernetes.nodes import sight, spec_of
from reconciler.drivers.kubernetes.objects import KubeNode, Pod
from reconciler.drivers.kubernetes.patches import Patch
from reconciler.drivers.naming import match_names, mistaken_identity
from reconciler.model.errors import FailedError
from reconciler.model.finding import Finding
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Problem
from reconciler.remote.commands import Command, Result

_ATTEMPTS = 3
_DO_NOT_EVICT = {
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
}
# A disruption budget says "not now", or the pod has gone or been replaced.
_NOT_FAILURES = (b"(TooManyRequests)", b"(NotFound)", b"(Conflict)")

Step = Callable[[Move, KubeNode, Sighting], Patch]


@frozen
class _Reading:
    nodes: Mapping[str, KubeNode]
    """By inventory name."""
    pods: Mapping[str, Sequence[Pod]]
    """By the name of their node in Kubernetes, which is empty while they wait."""
    clashes: Mapping[str, str]
    doubt: str
    """Why a node that is not among them may be one of the cluster's all the same."""

    def pods_on(self, name: str) -> Sequence[Pod]:
        node = self.nodes.get(name)
        return self.pods.get(node.metadata.name, ()) if node else ()


class KubernetesDriver(Driver):
    def __init__(self, groups: Sequence[Group], context: Context) -> None:
        super().__init__(groups, context)
        self._kubectl = Kubectl(spec_of(groups[0]), context.runner)
        self._labels = {g.name: (spec_of(g).label, spec_of(g).value) for g in groups}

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
        if not queue:
            return Observation(sightings)
        unplaced = reading.pods.get("", ())
        jobs = list(demand.waiting(unplaced, reading.nodes, self.groups, self._labels))
        for name, node in reading.nodes.items():
            jobs += demand.running(name, node, reading.pods_on(name), self._labels)
        # Two clusters never share a node's uid.
        uid = min((node.metadata.uid for node in reading.nodes.values()), default="")
        return Observation(sightings, jobs, cluster=uid)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return self._take(moves, lambda move, node, seen: patches.cordon(node))

    def remove(self, moves: Sequence[Move]) -> Sightings:
        def leave(move: Move, node: KubeNode, seen: Sighting) -> Patch:
            if seen.open and seen.held:  # It is down, and being retired.
                return patches.cordon(node)
            return [] if seen.open or seen.busy else patches.leave(node, self._labels)

        return self._take(moves, leave)

    def add(self, moves: Sequence[Move]) -> Sightings:
        def join(move: Move, node: KubeNode, seen: Sighting) -> Patch:
            if move.destination is None or seen.held or _bar(move, seen):
                return []
            return patches.join(node, self._labels, move.destination)

        after = self._take(moves, join)
        bars = {m.node: _bar(m, after[m.node]) for m in moves if not after[m.node].held}
        return _with_errors(after, bars)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        try:
            reading = self._read()
            evictions = [
                (name, self._kubectl.evict(pod))
                for name, seen in self._sight(reading, names).items()
                if seen.drained and not seen.held
                for pod in reading.pods_on(name)
                if _comes_back(pod)
            ]
            results = self.context.runner.run([command for _, command in evictions])
            after = self._sight(self._read() if evictions else reading, names)
        except FailedError as error:
            return _unknown(names, error)
        failures = {
            name: f"can't evict a pod: {result.complaint}"
            for (name, _), result in zip(evictions, results, strict=True)
            if not result.ok and not any(word in result.stderr for word in _NOT_FAILURES)
        }
        return _with_errors(after, failures)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        try:
            reading = self._read()
        except FailedError as error:
            remedy = "Install kubectl there, with a kubeconfig that may list nodes and pods."
            return [Finding("error", "kubernetes", str(error), remedy)]
        evicts = any(group.requeue for group in self.groups.values())
        return [
            *check_access(self._kubectl, evicts=evicts),
            *check_nodes(self._sight(reading, nodes)),
        ]

    def _read(self, nodes: Result | None = None, pods: Result | None = None) -> _Reading:
        # Nodes first: pods listed before a cordon would miss one that arrived in between.
        known = {node.metadata.name: node for node in self._kubectl.read(NODES, nodes)}
        by_node = defaultdict(list)
        for pod in self._kubectl.read(PODS, pods):
            by_node[pod.spec.node_name].append(pod)
        # A kubelet registers its host name in lower case.
        names = match_names(self.context.fleet, lambda alias: alias.lower() in known)
        found = {name: known[alias.lower()] for name, alias in names.in_scheduler.items()}
        doubt = mistaken_identity("Kubernetes", known, names, self.context, str.lower)
        return _Reading(found, by_node, names.clashes, doubt)

    def _sight(self, reading: _Reading, names: Iterable[str]) -> dict[str, Sighting]:
        def one(name: str) -> Sighting:
            if shared := reading.clashes.get(name):
                return Sighting(unknown=f"shares the Kubernetes name {shared}: set reconcile_name")
            busy = any(pod.is_work for pod in reading.pods_on(name))
            seen = sight(reading.nodes.get(name), self._labels, busy=busy)
            return seen if name in reading.nodes else replace(seen, anchored=reading.doubt)

        return {name: one(name) for name in names}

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
        return _with_errors(seen, {name: complaints.get(name) or undone for name in due})

    def _send(self, due: Mapping[str, str], reading: _Reading) -> dict[str, str]:
        """Returns what kubectl said against each node's batch."""
        batches = defaultdict(list)
        for name, patch in due.items():
            batches[patch].append(reading.nodes[name].metadata.name)
        commands = [self._kubectl.patch(nodes, patch) for patch, nodes in batches.items()]
        results = zip(batches, self.context.runner.run(commands), strict=True)
        said = {patch: "" if result.ok else result.complaint for patch, result in results}
        return {name: said[patch] for name, patch in due.items()}


def _due(moves: Sequence[Move], step: Step, reading: _Reading, seen: Sightings) -> dict[str, str]:
    due = {}
    for move in moves:
        node, sighting = reading.nodes.get(move.node), seen[move.node]
        ours_to_move = move.cause == "retire" or not sighting.held
        if node and ours_to_move and (patch := step(move, node, sighting)):
            due[move.node] = msgspec.json.encode(patch).decode()
    return due


def _bar(move: Move, seen: Sighting) -> str:
    return next((bar.reason for bar in seen.barred if bar.group == move.destination), "")


def _comes_back(pod: Pod) -> bool:
    """Evicting a pod requeues it only if a controller will replace it."""
    about = pod.metadata
    protected = not _DO_NOT_EVICT.isdisjoint(about.annotations.items())
    return pod.is_work and bool(pod.controller) and not (protected or about.deletion_timestamp)


def _with_errors(seen: Sightings, errors: Mapping[str, str]) -> Sightings:
    return {name: replace(one, error=errors.get(name) or one.error) for name, one in seen.items()}


def _unknown(names: Iterable[str], error: FailedError) -> Sightings:
    return dict.fromkeys(names, Sighting(unknown=str(error), error=str(error)))
