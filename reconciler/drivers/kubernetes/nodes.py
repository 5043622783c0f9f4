"""What a Kubernetes node's labels, taints, cordon and conditions mean to us."""

from collections.abc import Mapping

from reconciler.drivers.interface import Fences, Sighting
from reconciler.drivers.kubernetes import fence, resources
from reconciler.drivers.kubernetes.kubectl import MANAGER
from reconciler.drivers.kubernetes.objects import KubeNode, condition
from reconciler.model.snapshot import Bar

Labels = Mapping[str, tuple[str, str]]
"""Each group's label and value."""

_LEAVING_TAINTS = (
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
)
_DO_NOT_DISRUPT = (
    "karpenter.sh/do-not-disrupt",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
)


def groups_of(node: KubeNode, labels: Labels) -> tuple[str, ...]:
    has = node.metadata.labels
    return tuple(group for group, (key, value) in labels.items() if has.get(key) == value)


def sight(
    name: str, node: KubeNode | None, labels: Labels, fences: Fences, *, busy: bool
) -> Sighting:
    if node is None:
        reason = "not a node of the Kubernetes cluster"
        return Sighting(barred=tuple(Bar(group, reason) for group in labels))
    groups, taint = groups_of(node, labels), fence.fence_of(node)
    ours = taint if taint and fence.fleet_of(taint) == fences.fleet else None
    inherited = name in fences.inherited and fence.has_old_cordon(node)
    drained = bool(ours) or inherited
    foreign, remedy = _foreign_fence(node, fences.fleet, inherited)
    # A node that works for another system may well have its kubelet stopped.
    away = drained and not groups and not busy
    protected = "" if away else _protected(node)
    claimed = foreign or _claimed(node, inherited) or (protected if groups else "")
    unready = _unready(node)
    capacity = resources.amounts(node.status.capacity)
    return Sighting(
        groups=groups,
        open=not (taint or node.spec.unschedulable),
        drained=drained,
        fenced_for=fence.destination_of(node, ours) if ours else None,
        refence="it still has the cordon of release 0.1" if inherited else "",
        busy=busy,
        held=claimed or ("" if away else unready),
        stuck=foreign and f"{foreign}. If no other fleet uses it, run: {remedy}",
        absent=bool(unready) and not claimed and not away,
        anchored=protected,
        barred=_bars(node, labels, unready if away else ""),
        cpus=int(resources.cpus(capacity)) or None,
        memory_mib=int(resources.memory_mib(capacity)) or None,
        # GPUs show only once their device plugin runs.
        gpus=resources.gpus(capacity) or None,
        resources=resources.others(resources.amounts(node.status.allocatable)),
    )


def _foreign_fence(node: KubeNode, fleet: str, inherited: bool) -> tuple[str, str]:
    """A fence that we can't show to be ours, and the command that would make it so."""
    name, taint = node.metadata.name, fence.fence_of(node)
    adopt = f"kubectl taint node {name} {fence.KEY}={fleet}:NoSchedule --overwrite"
    if taint and fence.fleet_of(taint) != fleet:
        return f"fenced by another fleet ({fence.KEY}={taint.value})", adopt
    if fence.has_old_cordon(node) and not inherited:
        what = "cordoned by reconcile 0.1, which this fleet's state doesn't record"
        return what, f"{adopt} && kubectl uncordon {name}"
    return "", ""


def _claimed(node: KubeNode, inherited: bool) -> str:
    if node.spec.unschedulable and not inherited:
        others = sorted(set(fence.cordon_owners(node).values()) - {MANAGER, ""})
        return f"cordoned by {', '.join(others) or 'someone else'}"
    return next((f"tainted {t.key}" for t in node.spec.taints if t.key in _LEAVING_TAINTS), "")


def _protected(node: KubeNode) -> str:
    annotations = node.metadata.annotations
    return next((f"annotated {k}" for k in _DO_NOT_DISRUPT if annotations.get(k) == "true"), "")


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
