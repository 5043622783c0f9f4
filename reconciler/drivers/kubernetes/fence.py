"""Our taint, which names a fleet and a destination, and the cordon that release 0.1 used."""

import re
from hashlib import sha256

from reconciler.drivers.kubernetes.kubectl import MANAGER
from reconciler.drivers.kubernetes.objects import KubeNode, Taint

KEY = "reconcile/fence"
"""The same for every fleet, so the API server refuses a second fence and one toleration serves."""

DESTINATION = "reconcile/destination"
"""The annotation with a destination's name, where the taint's value can't hold it."""

CORDON_MARK = "reconcile/cordoned"

# A value has at most 63 of these characters, and the fleet and a dot take nine.
_FITS = re.compile(r"[A-Za-z0-9_.-]{0,53}[A-Za-z0-9]")


def fits(destination: str) -> bool:
    return not destination or bool(_FITS.fullmatch(destination))


def taint_for(fleet: str, destination: str) -> Taint:
    """An empty destination is spare."""
    if not fits(destination):
        return Taint(KEY, "NoSchedule", f"{fleet}-{sha256(destination.encode()).hexdigest()[:16]}")
    return Taint(KEY, "NoSchedule", f"{fleet}.{destination}" if destination else fleet)


def is_fence(taint: Taint) -> bool:
    return taint.key == KEY and taint.effect == "NoSchedule"


def fence_of(node: KubeNode) -> Taint | None:
    """Whichever fleet's it is."""
    return next(filter(is_fence, node.spec.taints), None)


def fleet_of(fence: Taint) -> str:
    return re.split(r"[.-]", fence.value)[0]


def destination_of(node: KubeNode, fence: Taint) -> str | None:
    """None if the annotation that it needs is gone."""
    names = (fence.value.partition(".")[2], node.metadata.annotations.get(DESTINATION, ""))
    return next((name for name in names if taint_for(fleet_of(fence), name) == fence), None)


def cordon_owners(node: KubeNode) -> dict[int, str]:
    """Who set the cordon, by position in the API server's record of who set what."""
    return {
        position: owner.manager
        for position, owner in enumerate(node.metadata.managed_fields)
        if "f:unschedulable" in owner.fields_v1.get("f:spec", ())
    }


def has_old_cordon(node: KubeNode) -> bool:
    # The mark alone would outlast someone's uncordon, and then claim their next cordon.
    return (
        node.spec.unschedulable
        and CORDON_MARK in node.metadata.annotations
        and set(cordon_owners(node).values()) == {MANAGER}
    )
