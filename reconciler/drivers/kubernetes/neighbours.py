"""What pods ask of each other's places: affinity, anti-affinity and topology spread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from reconciler.drivers.kubernetes.objects import (
    KubeNode,
    LabelSelector,
    Pod,
    PodTerm,
    Requirement,
    Spread,
)
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.selectors import Constraints, selects, tolerates
from reconciler.model.frozen import frozen

Test = tuple[str, Callable[[KubeNode], bool]]
"""A rule's name, and whether it lets the pod onto a node."""
_Label = tuple[str, str] | None


@frozen
class _Match:
    """Some pods, and the node label that divides the cluster into domains for them."""

    key: str
    namespaces: frozenset[str] | None
    labels: tuple[tuple[str, str], ...]
    expressions: tuple[Requirement, ...]

    @classmethod
    def of(cls, term: PodTerm, pod: Pod) -> Self:
        """Namespaces' labels aren't read, so any selector for them is taken to select all."""
        own = frozenset(term.namespaces or [pod.metadata.namespace])
        namespaces = None if term.namespace_selector else own
        if not (selector := term.label_selector):
            return cls(term.topology_key, frozenset(), (), ())
        labels = tuple(sorted(selector.match_labels.items()))
        return cls(term.topology_key, namespaces, labels, selector.match_expressions)

    @property
    def index(self) -> _Label:
        """A label that all its pods have, so that no others need be looked at."""
        return self.labels[0] if self.labels else None

    def takes(self, pod: Pod) -> bool:
        selector = LabelSelector(dict(self.labels), self.expressions)
        inside = self.namespaces is None or pod.metadata.namespace in self.namespaces
        return inside and selects(selector, pod.metadata.labels)


@dataclass(slots=True)
class _Tally:
    """How many such pods each domain has."""

    key: str
    takes: Callable[[Pod], bool]
    nodes: Collection[str]
    counts: Counter[str] = field(default_factory=Counter)

    def count(self, pod: Pod, node: KubeNode, change: int) -> None:
        domain = node.metadata.labels.get(self.key)
        if domain is not None and node.metadata.name in self.nodes and self.takes(pod):
            self.counts[domain] += change

    def at(self, node: KubeNode) -> int:
        domain = node.metadata.labels.get(self.key)
        return 0 if domain is None else self.counts[domain]


class Neighbours:
    """Kept up to date as pods are moved on paper. Only what some pod asks about is counted."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._moved: dict[str, KubeNode | None] = {}
        self._tallies: dict[object, _Tally] = {}
        self._by_index: dict[_Label, list[_Tally]] = defaultdict(list)
        self._domains: dict[object, tuple[set[str], Counter[str]]] = {}
        self._repelling: dict[_Label, dict[_Match, _Tally]] = defaultdict(dict)
        """Where the pods are whose anti-affinity keeps each match away."""
        for pod in reading.pods:
            if node := reading.known.get(pod.spec.node_name):
                self._repel(pod, node, 1)

    def count(self, pod: Pod, node: KubeNode, change: int) -> None:
        self._moved[pod.metadata.uid] = node if change > 0 else None
        self._repel(pod, node, change)
        for label in _indices(pod):
            for tally in self._by_index.get(label, ()):
                tally.count(pod, node, change)

    def tests(self, pod: Pod, source: KubeNode) -> Iterator[Test]:
        """For a pod that has been taken off `source`, which will be fenced."""
        affinity = pod.spec.affinity
        avoided = [self._tally(_Match.of(one, pod)) for one in affinity.pod_anti_affinity.required]
        for label in _indices(pod):
            rules = self._repelling.get(label, {})
            avoided += (tally for match, tally in rules.items() if match.takes(pod))
        if avoided:
            yield "anti-affinity", lambda node: not any(each.at(node) for each in avoided)
        if matches := tuple(_Match.of(term, pod) for term in affinity.pod_affinity.required):
            # The scheduler counts only the pods that match every term.
            sought = [self._tally(match, matches) for match in matches]
            yield "pod affinity", lambda node: all(each.at(node) for each in sought)
        for spread in pod.spec.topology_spread_constraints:
            if spread.when_unsatisfiable == "DoNotSchedule":
                yield "topology spread", self._spread(pod, spread, source)

    def _spread(self, pod: Pod, spread: Spread, source: KubeNode) -> Callable[[KubeNode], bool]:
        labels, key = pod.metadata.labels, spread.topology_key
        selector = spread.label_selector and LabelSelector(
            spread.label_selector.match_labels
            | {name: labels[name] for name in spread.match_label_keys if name in labels},
            spread.label_selector.match_expressions,
        )
        match = _Match.of(PodTerm(key, selector), pod)
        scope, nodes, domains = self._eligible(pod, spread)
        tally = self._tally(match, spread=(scope, nodes))
        # Unless it honours taints, the fenced node's domain still counts, and is then the emptiest.
        home = source.metadata.labels.get(key, "")
        honoured = spread.node_taints_policy == "Honor" and source.metadata.name in nodes
        gone = home if honoured and domains[home] == 1 else None
        total = len(domains) - (gone is not None)
        filled = [count for domain, count in tally.counts.items() if count and domain != gone]
        least = min(filled) if len(filled) == total >= spread.min_domains else 0
        most = least + spread.max_skew - match.takes(pod)
        return lambda node: key in node.metadata.labels and tally.at(node) <= most

    def _eligible(self, pod: Pod, spread: Spread) -> tuple[object, set[str], Counter[str]]:
        """The nodes that the constraint counts: a key, their names, and how many a domain has."""
        own, hard = Constraints.of(pod), pod.spec.topology_spread_constraints
        keys = frozenset(s.topology_key for s in hard if s.when_unsatisfiable == "DoNotSchedule")
        by_affinity = spread.node_affinity_policy == "Honor"
        by_taints = spread.node_taints_policy == "Honor"

        def counts(node: KubeNode) -> bool:
            taints = (one for one in node.spec.taints if one.effect != "PreferNoSchedule")
            return (
                keys <= node.metadata.labels.keys()
                and (not by_affinity or own.select(node, node.metadata.labels))
                and (not by_taints or all(tolerates(own.tolerations, one) for one in taints))
            )

        if (scope := (own, keys, spread.topology_key, by_affinity, by_taints)) not in self._domains:
            nodes = [node.metadata for node in self._reading.known.values() if counts(node)]
            domains = Counter(node.labels[spread.topology_key] for node in nodes)
            self._domains[scope] = {node.name for node in nodes}, domains
        return scope, *self._domains[scope]

    def _tally(
        self,
        match: _Match,
        also: tuple[_Match, ...] = (),
        spread: tuple[object, set[str]] | None = None,
    ) -> _Tally:
        def takes(pod: Pod) -> bool:
            # A pod that is ending still repels others, but attracts none and evens nothing out.
            ending = pod.is_terminating and (also or spread)
            return not ending and all(one.takes(pod) for one in also or [match])

        if (key := (match, also, spread and spread[0])) not in self._tallies:
            known = self._reading.known
            tally = self._tallies[key] = _Tally(match.key, takes, spread[1] if spread else known)
            self._by_index[match.index].append(tally)
            for pod in self._labelled[match.index]:
                if node := self._moved.get(pod.metadata.uid, known.get(pod.spec.node_name)):
                    tally.count(pod, node, 1)
        return self._tallies[key]

    def _repel(self, pod: Pod, node: KubeNode, change: int) -> None:
        for term in pod.spec.affinity.pod_anti_affinity.required:
            match = _Match.of(term, pod)
            fresh = _Tally(match.key, lambda _: True, self._reading.known)
            self._repelling[match.index].setdefault(match, fresh).count(pod, node, change)

    @cached_property
    def _labelled(self) -> dict[_Label, list[Pod]]:
        pods: dict[_Label, list[Pod]] = defaultdict(list)
        for pod in self._reading.pods:
            for label in _indices(pod):
                pods[label].append(pod)
        return pods


def _indices(pod: Pod) -> list[_Label]:
    return [None, *pod.metadata.labels.items()]
