"""Pods moved to other nodes on paper, under the rules by which the scheduler would place them."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from reconciler.drivers.kubernetes.demand import is_in_gang
from reconciler.drivers.kubernetes.neighbours import Neighbours, Test
from reconciler.drivers.kubernetes.objects import KubeNode, Pod, Port
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.resources import Amounts, amounts, gpus, requests
from reconciler.drivers.kubernetes.selectors import Constraints
from reconciler.drivers.kubernetes.volumes import Storage
from reconciler.model.frozen import frozen

_Size = frozenset[tuple[str, int]]
_ANY_ADDRESS = ("", "0.0.0.0")


@frozen
class Placement:
    pod: Pod
    source: str
    target: str
    particular: bool
    """Not every member with room would do."""


def bulk(pod: Pod) -> tuple[int, int, int, int]:
    """The largest go first, or small ones might take the only room that they fit in."""
    asked = requests(pod)
    return gpus(asked), len(asked), asked["cpu"], asked["memory"]


class Rescheduler:
    """Nodes go by their inventory names."""

    def __init__(self, reading: Reading, members: Sequence[str]) -> None:
        """`members` are those that take pods."""
        self._reading = reading
        self._storage, self._neighbours = Storage(reading), Neighbours(reading)
        self._free: dict[str, Amounts] = {}
        self._ports: dict[str, Counter[Port]] = defaultdict(Counter)
        for name in members:
            self._free[name] = amounts(reading.nodes[name].status.allocatable)
            for pod in (*reading.pods_on(name), *self._nominated[self._own_name(name)]):
                self._occupy(pod, name, 1)
        self.members = sorted(members, key=lambda name: (-self._load(name), name))
        """The fullest first."""
        self._vacated: set[str] = set()
        self._roomy: dict[_Size, OrderedDict[str, None]] = {}
        self._allowed: dict[Constraints, set[str]] = {}

    def doubt(self, pod: Pod) -> str:
        """Why we can't tell where it would fit, as the rest of a sentence about the pod."""
        if not pod.controller:
            return "has no controller to replace it"
        if pod.spec.scheduler_name != "default-scheduler" or is_in_gang(pod):
            return "is placed by another scheduler or with a gang, whose rules are unknown"
        if pod.spec.resource_claims:
            return "has a DRA claim, and devices aren't counted"
        selectors = (term.namespace_selector for term in pod.spec.affinity.pod_affinity.required)
        if any(one and (one.match_labels or one.match_expressions) for one in selectors):
            return "has pod affinity with a namespaceSelector"
        return self._storage.doubt(pod)

    def vacate(
        self, source: str, pods: Sequence[Pod], *, keep: bool
    ) -> list[Placement] | tuple[Pod, str]:
        """Place all these pods of a node. Or place none, and give one that fits nowhere and why."""
        placed: list[Placement] = []
        for size in {frozenset(requests(pod).items()) for pod in pods}:
            roomy = self._shortlist(size)
            while roomy and not self._fits(next(iter(roomy)), size):
                roomy.popitem(last=False)
        self._vacated.add(source)
        for pod in pods:
            self._count(pod, source, -1)
        for pod in sorted(pods, key=bulk, reverse=True):
            tests = self._tests(pod, source)
            if not (target := next(self._targets(pod, tests), None)):
                why = self._refusal(pod, tests)
                self._put_back(source, pods, placed)
                return pod, why
            self._count(pod, target, 1)
            placed.append(Placement(pod, source, target, bool(tests)))
        if keep:
            for roomy in self._roomy.values():
                roomy.pop(source, None)
        else:
            self._put_back(source, pods, placed)
        return placed

    def undo(self, *vacated: Sequence[Placement]) -> None:
        """Take back what `vacate` gave."""
        for placed in filter(None, vacated):
            self._put_back(placed[0].source, [one.pod for one in placed], placed)
        self._roomy.clear()

    def is_particular(self, pod: Pod, source: str) -> bool:
        return bool(self._tests(pod, source))

    def targets(self, pod: Pod, source: str) -> Iterator[str]:
        """Every node that would take it as things stand."""
        return self._targets(pod, self._tests(pod, source))

    def _put_back(self, source: str, pods: Sequence[Pod], placed: Sequence[Placement]) -> None:
        for one in placed:
            self._count(one.pod, one.target, -1)
        for pod in pods:
            self._count(pod, source, 1)
        self._vacated.discard(source)

    def _targets(self, pod: Pod, tests: Sequence[Test]) -> Iterator[str]:
        nodes = self._reading.nodes
        return (n for n in self._with_room(pod) if all(passes(nodes[n]) for _, passes in tests))

    def _with_room(self, pod: Pod) -> Iterator[str]:
        size = frozenset(requests(pod).items())
        return (n for n in self._shortlist(size) if n not in self._vacated and self._fits(n, size))

    def _shortlist(self, size: _Size) -> OrderedDict[str, None]:
        """So that nodes which are full or vacated aren't tried again by every pod of this size."""
        if size not in self._roomy:
            members = (name for name in self.members if name not in self._vacated)
            self._roomy[size] = OrderedDict.fromkeys(n for n in members if self._fits(n, size))
        return self._roomy[size]

    def _fits(self, name: str, size: _Size) -> bool:
        return all(self._free[name][key] >= amount for key, amount in size)

    def _tests(self, pod: Pod, source: str) -> list[Test]:
        """What it needs of a node besides room."""
        nodes, own = self._reading.nodes, Constraints.of(pod)
        if own not in self._allowed:
            members = (nodes[name] for name in self.members)
            self._allowed[own] = {
                n.metadata.name for n in members if own.allow(n, n.metadata.labels)
            }
        allowed = self._allowed[own]
        tests = list(self._neighbours.tests(pod, nodes[source]))
        if len(allowed) < len(self.members):
            tests.append(("selectors or taints", lambda node: node.metadata.name in allowed))
        if ports := _host_ports(pod):
            tests.append(("host ports", lambda node: not self._clashes(ports, node)))
        if self._storage.restricts(pod):
            tests.append(("volumes", lambda node: self._storage.allows(pod, node)))
        return tests

    def _refusal(self, pod: Pod, tests: Sequence[Test]) -> str:
        roomy = [self._reading.nodes[name] for name in self._with_room(pod)]
        rules = {next(rule for rule, passes in tests if not passes(node)) for node in roomy}
        if not rules:
            return "has no room on the nodes that stay"
        return f"is kept off the nodes that have room by {' and '.join(sorted(rules))}"

    def _clashes(self, ports: Sequence[Port], node: KubeNode) -> bool:
        return any(
            (port.host_port, port.protocol) == (other.host_port, other.protocol)
            and (port.host_ip in (other.host_ip, *_ANY_ADDRESS) or other.host_ip in _ANY_ADDRESS)
            for other in +self._ports[node.metadata.name]
            for port in ports
        )

    def _count(self, pod: Pod, name: str, change: int) -> None:
        if name in self._free:
            self._occupy(pod, name, change)
        self._storage.count(pod, self._reading.nodes[name], change)
        self._neighbours.count(pod, self._reading.nodes[name], change)

    def _occupy(self, pod: Pod, name: str, change: int) -> None:
        for key, amount in requests(pod).items():
            self._free[name][key] -= change * amount
        for port in _host_ports(pod):
            self._ports[self._own_name(name)][port] += change

    def _load(self, name: str) -> float:
        """The largest part that is taken of any resource. A node with no work comes last."""
        size = +amounts(self._reading.nodes[name].status.allocatable)
        parts = (1 - self._free[name][key] / amount for key, amount in size.items())
        return max(parts, default=0) if self._reading.work_on(name) else -1

    def _own_name(self, name: str) -> str:
        return self._reading.nodes[name].metadata.name

    @cached_property
    def _nominated(self) -> dict[str, list[Pod]]:
        """The pods that the scheduler is making room for."""
        pods: dict[str, list[Pod]] = defaultdict(list)
        for pod in self._reading.unplaced:
            pods[pod.status.nominated_node_name].append(pod)
        return pods


def _host_ports(pod: Pod) -> list[Port]:
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    return [port for container in containers for port in container.ports if port.host_port]
