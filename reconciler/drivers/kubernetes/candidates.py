"""Which nodes could run a waiting pod, once they had joined a group."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Self

from reconciler.drivers.kubernetes.nodes import Labels
from reconciler.drivers.kubernetes.objects import Pod
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.resources import Amounts, amounts, gpus, is_gpu
from reconciler.drivers.kubernetes.selectors import Constraints
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group


@frozen
class Needs:
    constraints: Constraints
    asked: frozenset[tuple[str, int]]
    devices: bool
    """It has a DRA claim."""

    @classmethod
    def of(cls, pod: Pod, asked: Amounts) -> Self:
        claims = bool(pod.spec.resource_claims)
        return cls(Constraints.of(pod), frozenset(asked.items()), claims)


@frozen
class Reach:
    """Where pods with the same needs could run."""

    groups: tuple[str, ...]
    only_on: tuple[str, ...]
    fits: bool


class Candidates:
    def __init__(
        self, reading: Reading, fleet: Fleet, groups: Mapping[str, Group], labels: Labels
    ) -> None:
        self._reading, self._fleet, self._labels = reading, fleet, labels
        nodes, ours = reading.nodes, set(labels.values())
        self._sizes = {name: amounts(node.status.allocatable) for name, node in nodes.items()}
        self._bare = {
            name: dict(label for label in node.metadata.labels.items() if label not in ours)
            for name, node in nodes.items()
        }
        self._eligible = {group: nodes.keys() & groups[group].nodes for group in labels}
        self._allowed: dict[Constraints, dict[str, list[str]]] = {}

    def reach(self, needs: Needs) -> Reach:
        serving = {
            group: {name for name in allowed if self._fits(name, needs)}
            for group, allowed in self._allowed_by(needs.constraints).items()
        }
        groups = sorted(group for group, names in serving.items() if names)
        nodes = set().union(*serving.values())
        everywhere = all(self._eligible[group] <= nodes for group in groups)
        named = (g for g, label in self._labels.items() if label in needs.constraints.selector)
        return Reach(
            groups=tuple(groups or sorted(serving or named)),
            only_on=() if everywhere else tuple(sorted(nodes)),
            fits=bool(groups),
        )

    def _allowed_by(self, constraints: Constraints) -> dict[str, list[str]]:
        """Each group's nodes that its selectors and tolerations allow, where there are some."""
        if constraints not in self._allowed:
            found = self._allowed[constraints] = defaultdict(list)
            selector = dict(constraints.selector)
            for group, (key, value) in self._labels.items():
                if selector.get(key, value) != value:
                    continue
                for name in self._eligible[group]:
                    labelled = self._bare[name] | {key: value}
                    if constraints.allow(self._reading.nodes[name], labelled):
                        found[group].append(name)
        return self._allowed[constraints]

    def _fits(self, name: str, needs: Needs) -> bool:
        if needs.devices and not self._may_have_devices(name):
            return False
        size = self._sizes[name]
        return all(n <= (size[key] or self._declared(name, key)) for key, n in needs.asked)

    def _may_have_devices(self, name: str) -> bool:
        offered = self._with_devices
        return not offered or "" in offered or self._reading.nodes[name].metadata.name in offered

    def _declared(self, name: str, resource: str) -> int:
        """`reconcile_gpus`, for a node whose device plugin doesn't run, as while it is lent."""
        declared, size = self._fleet[name].gpus, self._sizes[name]
        if not (declared and is_gpu(resource)):
            return 0
        reports = gpus(size) or any("/mig-" in key for key in +size)
        # A kubelet goes on listing the resource of a plugin that has gone, with a count of 0.
        other_vendor = resource not in size and any(map(is_gpu, size))
        return 0 if reports or other_vendor else declared * 1000

    @cached_property
    def _with_devices(self) -> set[str]:
        """The nodes that DRA drivers offer devices on. Those that nodes share are on ""."""
        return {one.spec.node_name for one in self._reading.slices or ()}
