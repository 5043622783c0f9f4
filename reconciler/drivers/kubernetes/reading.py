"""A cluster at one moment. What only some decisions need is listed when the first one asks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from reconciler.drivers.interface import Context
from reconciler.drivers.kubernetes.controllers import Budget, KubeJob, ResourceSlice
from reconciler.drivers.kubernetes.kubectl import (
    BUDGETS,
    JOBS,
    NODES,
    PODS,
    SLICES,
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
        self._by_node: dict[str, list[Pod]] = defaultdict(list)
        self._by_namespace: dict[str, list[Pod]] = defaultdict(list)
        for pod in kubectl.read(PODS, pods):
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

    def _if_readable(self, listing: Listing[T]) -> list[T] | None:
        # The ClusterRole of release 0.1 may list only nodes and pods.
        try:
            return self._kubectl.read(listing)
        except FailedError:
            return None
