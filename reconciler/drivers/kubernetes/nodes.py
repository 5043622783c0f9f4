"""What a Kubernetes node's labels, cordon and conditions mean to us."""

from collections.abc import Mapping

from reconciler.drivers.interface import Sighting
from reconciler.drivers.kubernetes import resources
from reconciler.drivers.kubernetes.kubectl import MANAGER
from reconciler.drivers.kubernetes.objects import KubeNode, condition
from reconciler.model.policy import Group
from reconciler.model.snapshot import Bar
from reconciler.model.specs import KubernetesSpec

CORDON_MARK = "reconcile/cordoned"

Labels = Mapping[str, tuple[str, str]]
"""Each group's label and value."""

_LEAVING_TAINTS = (
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
)


def spec_of(group: Group) -> KubernetesSpec:
    assert isinstance(group.driver, KubernetesSpec)
    return group.driver


def groups_of(node: KubeNode, labels: Labels) -> tuple[str, ...]:
    has = node.metadata.labels
    return tuple(group for group, (key, value) in labels.items() if has.get(key) == value)


def cordon_owners(node: KubeNode) -> dict[int, str]:
    """Who set the cordon, by position in the API server's record of who set what."""
    return {
        position: owner.manager
        for position, owner in enumerate(node.metadata.managed_fields)
        if "f:unschedulable" in owner.fields_v1.get("f:spec", ())
    }


def cordoned_by_us(node: KubeNode) -> bool:
    # The mark alone would outlast someone's uncordon, and then claim their next cordon.
    return (
        node.spec.unschedulable
        and CORDON_MARK in node.metadata.annotations
        and set(cordon_owners(node).values()) == {MANAGER}
    )


def sight(node: KubeNode | None, labels: Labels, *, busy: bool) -> Sighting:
    if node is None:
        reason = "not a node of the Kubernetes cluster"
        return Sighting(barred=tuple(Bar(group, reason) for group in labels))
    groups, ours = groups_of(node, labels), cordoned_by_us(node)
    claimed = _claimed(node, ours)
    unready = _unready(node)
    # A node that works for another system may well have its kubelet stopped.
    away = ours and not groups and not busy
    capacity = resources.amounts(node.status.capacity)
    return Sighting(
        groups=groups,
        open=not node.spec.unschedulable,
        drained=ours,
        busy=busy,
        held=claimed or ("" if away else unready),
        absent=bool(unready) and not claimed and not away,
        barred=_bars(node, labels, unready if away else ""),
        cpus=int(resources.cpus(capacity)) or None,
        memory_mib=int(resources.memory_mib(capacity)) or None,
        # GPUs show only once their device plugin runs.
        gpus=resources.gpus(capacity) or None,
    )


def _claimed(node: KubeNode, ours: bool) -> str:
    if node.spec.unschedulable and not ours:
        others = sorted(set(cordon_owners(node).values()) - {MANAGER, ""})
        return f"cordoned by {', '.join(others) or 'someone else'}"
    return next((f"tainted {t.key}" for t in node.spec.taints if t.key in _LEAVING_TAINTS), "")


def _unready(node: KubeNode) -> str:
    ready = condition(node.status.conditions, "Ready")
    if ready and ready.status == "True":
        return ""
    return f"NotReady in Kubernetes: {ready.reason if ready else ''}".removesuffix(": ")


def _bars(node: KubeNode, labels: Labels, reason: str) -> tuple[Bar, ...]:
    bars = []
    for group, (key, _) in labels.items():
        value = node.metadata.labels.get(key)
        if reason:
            bars.append(Bar(group, reason))
        elif value is not None and (key, value) not in labels.values():
            bars.append(Bar(group, f"has the label {key}={value}, which is no group's"))
    return tuple(bars)
