"""A cluster at one moment. What only some decisions need is listed when the first one asks."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self, TypeVar

from reconciler.drivers.interface import Context
from reconciler.drivers.kubernetes.controllers import (
    Budget,
    CsiDriver,
    KubeJob,
    PersistentVolume,
    ResourceSlice,
)
from reconciler.drivers.kubernetes.kubectl import (
    BUDGETS,
    CSI_NODES,
    JOBS,
    NODES,
    PODS,
    REPLICA_SETS,
    SLICES,
    STATEFUL_SETS,
    VOLUMES,
    Kubectl,
    Listing,
)
from reconciler.drivers.kubernetes.objects import Pod
from reconciler.drivers.naming import match_names, mistaken_identity
from reconciler.model.errors import FailedError
from reconciler.remote.commands import Result

T = TypeVar("T")


class Reading:
    def __init__(
        self,
        kubectl: Kubectl,
        context: Context,
        nodes: Result | None = None,
        pods: Result | None = None,
    ) -> None:
        """Raises FailedError. `nodes` and `pods` are first pages that have been fetched."""
        self._kubectl = kubectl
        # Nodes first: pods listed before a fence would miss one that arrived in between.
        known = {node.metadata.name: node for node in kubectl.read(NODES, nodes)}
        self.known = known
        """Every node, of the fleet or not, by its name in Kubernetes."""
        self.pods = kubectl.read(PODS, pods)
        self._by_node: dict[str, list[Pod]] = defaultdict(list)
        self._by_namespace: dict[str, list[Pod]] = defaultdict(list)
        for pod in self.pods:
            self._by_node[pod.spec.node_name].append(pod)
            self._by_namespace[pod.metadata.namespace].append(pod)
        # A kubelet registers its host name in lower case.
        names = match_names(context.fleet, lambda alias: alias.lower() in known)
        self.nodes = {name: known[alias.lower()] for name, alias in names.in_scheduler.items()}
        """By inventory name."""
        self.clashes = names.clashes
        self.doubt = mistaken_identity("Kubernetes", known, names, context, str.lower)
        """Why a node that is not among them may be one of the cluster's all the same."""

    @property
    def unplaced(self) -> Sequence[Pod]:
        return self._by_node[""]

    def with_outsiders(self) -> Self:
        """The same, where `nodes` also has those outside the fleet, under names of no host."""
        whole, ours = copy(self), {node.metadata.name for node in self.nodes.values()}
        others = {f"/{name}": node for name, node in self.known.items() if name not in ours}
        whole.nodes = self.nodes | others
        return whole

    def pods_on(self, name: str) -> Sequence[Pod]:
        node = self.nodes.get(name)
        return self._by_node[node.metadata.name] if node else ()

    def work_on(self, name: str) -> list[Pod]:
        return [pod for pod in self.pods_on(name) if pod.is_work]

    def pods_in(self, namespace: str) -> Sequence[Pod]:
        return self._by_namespace[namespace]

    @cached_property
    def jobs(self) -> dict[str, KubeJob] | None:
        """By uid. Here and below, None is unknown."""
        jobs = self._if_readable(JOBS)
        return None if jobs is None else {job.metadata.uid: job for job in jobs}

    @cached_property
    def budgets(self) -> list[Budget] | None:
        return self._if_readable(BUDGETS)

    @cached_property
    def slices(self) -> list[ResourceSlice] | None:
        return self._if_readable(SLICES)

    @cached_property
    def replicas(self) -> dict[str, int] | None:
        """How many pods each ReplicaSet and StatefulSet should have, by its uid."""
        first, second = self._if_readable(REPLICA_SETS), self._if_readable(STATEFUL_SETS)
        if first is None or second is None:
            return None
        return {one.metadata.uid: one.spec.replicas for one in first + second}

    @cached_property
    def volumes(self) -> dict[tuple[str, str], PersistentVolume] | None:
        """The bound ones, by the namespace and name of their claim."""
        if (volumes := self._if_readable(VOLUMES)) is None:
            return None
        bound = ((one.spec.claim_ref, one) for one in volumes if one.status.phase == "Bound")
        return {(claim.namespace, claim.name): one for claim, one in bound if claim}

    @cached_property
    def csi_drivers(self) -> dict[str, Sequence[CsiDriver]] | None:
        """By the node's name in Kubernetes."""
        nodes = self._if_readable(CSI_NODES)
        return None if nodes is None else {n.metadata.name: n.spec.drivers or () for n in nodes}

    def _if_readable(self, listing: Listing[T]) -> list[T] | None:
        # The ClusterRole of release 0.1 may list only nodes and pods.
        try:
            return self._kubectl.read(listing)
        except FailedError:
            return None
