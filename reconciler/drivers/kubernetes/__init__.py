"""Kubernetes node pools, through kubectl. A member is a node with its group's label."""

from collections.abc import Sequence

from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.kubernetes.driver import KubernetesDriver
from reconciler.drivers.kubernetes.nodes import spec_of
from reconciler.model.policy import Group


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """One driver for each cluster."""
    clusters: dict[object, list[Group]] = {}
    for group in groups:
        spec = spec_of(group)
        clusters.setdefault((spec.hosts, spec.context, spec.kubeconfig), []).append(group)
    return [KubernetesDriver(members, context) for members in clusters.values()]
