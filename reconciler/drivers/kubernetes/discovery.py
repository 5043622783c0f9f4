"""A live Kubernetes cluster's node pools, for `reconcile init`."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from reconciler.drivers.discovery import Found, FoundGroup, Source
from reconciler.drivers.kubernetes.driver import KubernetesDriver
from reconciler.drivers.kubernetes.kubectl import NODES, PODS, Kubectl
from reconciler.drivers.kubernetes.objects import KubeNode
from reconciler.drivers.kubernetes.spec import OUR_LABEL, KubernetesSpec
from reconciler.drivers.naming import match_names
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
# Kubernetes, and the programs that describe hardware, would put these back after a move.
_NOT_OURS_TO_SET = re.compile(r"(.*\.)?(kubernetes\.io|k8s\.io|nvidia\.com|amd\.com)/.*")
_POOL = re.compile(r"(.*[/._-])?(node-?)?(pool|group|workload|dedicated|role)(-?name)?", re.I)
_BLOCK = re.compile(r"(.*[/._-])?(block|clique|island|leaf|rack)", re.I)
_NEW_POOL = "kubernetes"


class KubernetesSource(Source):
    @cached_property
    def _kubectl(self) -> Kubectl:
        return Kubectl(self._spec(OUR_LABEL, _NEW_POOL), self.runner)

    @cached_property
    def _nodes(self) -> dict[str, KubeNode]:
        return {node.metadata.name: node for node in self._kubectl.read(NODES)}

    def names(self) -> Iterable[str]:
        return self._nodes

    def discover(self, fleet: Fleet) -> Found:
        listed = match_names(fleet, lambda alias: alias.lower() in self._nodes).in_scheduler
        nodes = {name: self._nodes[alias.lower()] for name, alias in listed.items()}
        workers = {
            name: node.metadata.labels
            for name, node in nodes.items()
            if node.metadata.labels.keys().isdisjoint(_CONTROL_PLANE)
        }
        if not workers:
            raise FailedError(
                "The Kubernetes cluster has no worker nodes that the inventory lists, by name or "
                "by reconcile_name."
            )
        keys = Counter(key for labels in workers.values() for key in labels if labels[key])
        label, block_label = (
            self._pool_label(keys),
            _commonest(filter(_BLOCK.fullmatch, keys), keys),
        )
        pools = sorted({labels[label] for labels in workers.values() if labels.get(label)})
        groups = [
            Group(pool, self._spec(label, pool, block_label), frozenset(workers))
            for pool in pools or [_NEW_POOL]
        ]
        seen = self.observe(KubernetesDriver(groups, self.context(fleet))).nodes
        usable = {name: seen[name] for name in workers}
        blocks = {"block_label": block_label} if block_label else {}
        unlisted = self._nodes.keys() - map(str.lower, listed.values())
        return Found(
            f"the Kubernetes cluster of {self.hosts[0].name}",
            [
                FoundGroup(
                    group.name,
                    usable,
                    frozenset(name for name in workers if group.name in seen[name].groups),
                    {"label": f"{label}={group.name}"} | blocks,
                    adopts=frozenset(() if pools else workers),
                )
                for group in groups
            ],
            frozenset([*listed, *unlisted]),
        )

    def _spec(self, label: str, pool: str, block_label: str | None = None) -> KubernetesSpec:
        return KubernetesSpec((self.hosts[0].name,), label, pool, block_label=block_label)

    def _pool_label(self, keys: Counter[str]) -> str:
        """Ours, or else one that is named as pools are: of several, that which most pods select.

        A label such as `disk=ssd` is never taken, however many select it: a move would rewrite it.
        """
        if OUR_LABEL in keys:
            return OUR_LABEL
        free = [k for k in keys if not (_NOT_OURS_TO_SET.fullmatch(k) or _BLOCK.fullmatch(k))]
        work = (pod for pod in self._kubectl.read(PODS) if pod.is_work)
        selected = Counter(key for pod in work for key in pod.spec.node_selector)
        return _commonest(filter(_POOL.fullmatch, free), selected, keys) or OUR_LABEL


def _commonest(keys: Iterable[str], *counts: Counter[str]) -> str | None:
    return max(sorted(keys), key=lambda key: [count[key] for count in counts], default=None)


SOURCE = KubernetesSource
