"""Whether a pod's volumes would follow it to another node, and to which."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import inf

from reconciler.drivers.kubernetes.controllers import PersistentVolume
from reconciler.drivers.kubernetes.objects import KubeNode, Pod, Volume
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.selectors import Constraints

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DISPOSABLE = f"{SAFE_TO_EVICT}-local-volumes"
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_SHARED = {"ReadWriteMany", "ReadOnlyMany"}


def local_data(reading: Reading, pod: Pod) -> str:
    """What it would lose, as the rest of a sentence about the pod."""
    annotations = pod.metadata.annotations
    disposable = annotations.get(_DISPOSABLE, "").split(",")
    for volume in pod.spec.volumes:
        scratch = volume.empty_dir and volume.empty_dir.medium != "Memory"
        if scratch or volume.host_path or volume.ephemeral:
            if volume.name not in disposable and annotations.get(SAFE_TO_EVICT) != "true":
                return f"has local data in the volume {volume.name}"
        elif (bound := _bound(reading, pod, volume)) and (bound.spec.local or bound.spec.host_path):
            return f"has local data in the PersistentVolume {bound.metadata.name}"
    return ""


def _bound(reading: Reading, pod: Pod, volume: Volume) -> PersistentVolume | None:
    if not (claim := volume.persistent_volume_claim):
        return None
    return (reading.volumes or {}).get((pod.metadata.namespace, claim.claim_name))


class Storage:
    """The volumes that each node has attached, as pods are moved on paper."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def doubt(self, pod: Pod) -> str:
        """Why we can't tell that its volumes would mount elsewhere."""
        for volume in pod.spec.volumes:
            if volume.persistent_volume_claim:
                why = self._claim_doubt(pod, volume)
            else:
                why = "" if _is_anywhere(volume) else "is of a kind that may not follow it"
            if why:
                return f"has the volume {volume.name}, which {why}"
        return ""

    def restricts(self, pod: Pod) -> bool:
        return any(self._of(pod))

    def allows(self, pod: Pod, node: KubeNode) -> bool:
        name, labels = node.metadata.name, node.metadata.labels
        wanted: dict[str, set[str]] = defaultdict(set)
        for volume in self._of(pod):
            terms = volume.spec.node_affinity.required.node_selector_terms
            zones = {k: v for k, v in volume.metadata.labels.items() if k in _ZONE_LABELS}
            if not Constraints(frozenset(), terms, ()).select(node, labels) or any(
                labels.get(key) not in value.split("__") for key, value in zones.items()
            ):
                return False
            if volume.spec.csi:
                wanted[volume.spec.csi.driver].add(volume.metadata.name)
        return all(
            len(names.union(+self._attached[name, driver])) <= self._limit(name, driver)
            for driver, names in wanted.items()
        )

    def count(self, pod: Pod, node: KubeNode, change: int) -> None:
        for volume in self._of(pod):
            if volume.spec.csi:
                attached = self._attached[node.metadata.name, volume.spec.csi.driver]
                attached[volume.metadata.name] += change

    def _claim_doubt(self, pod: Pod, volume: Volume) -> str:
        if self._reading.volumes is None:
            return "can't be looked up, since kubectl can't list persistentvolumes"
        if not (bound := _bound(self._reading, pod, volume)):
            return "is not bound"
        if not (bound.spec.csi or bound.spec.nfs):
            return "is neither CSI nor NFS"
        if bound.spec.csi and self._reading.csi_drivers is None:
            return "can't be placed, since kubectl can't list csinodes"
        if _SHARED.isdisjoint(bound.spec.access_modes) and self._users[bound.metadata.name] > 1:
            return "mounts on one node at a time, and another pod uses it"
        return ""

    def _limit(self, node: str, driver: str) -> float:
        for one in (self._reading.csi_drivers or {}).get(node, ()):
            if one.name == driver:
                return inf if one.allocatable.count is None else one.allocatable.count
        return 0

    def _of(self, pod: Pod) -> Iterator[PersistentVolume]:
        return filter(None, (_bound(self._reading, pod, volume) for volume in pod.spec.volumes))

    @cached_property
    def _users(self) -> Counter[str]:
        return Counter(one.metadata.name for pod in self._reading.pods for one in self._of(pod))

    @cached_property
    def _attached(self) -> dict[tuple[str, str], Counter[str]]:
        """By node and CSI driver, how many pods use each volume."""
        attached: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for pod in self._reading.pods:
            for volume in self._of(pod):
                if volume.spec.csi:
                    attached[pod.spec.node_name, volume.spec.csi.driver][volume.metadata.name] += 1
        return attached


def _is_anywhere(one: Volume) -> bool:
    """Any node can make it. `local_data` judges those that hold something."""
    made = one.config_map or one.secret or one.projected or one.downward_api or one.image
    local = one.empty_dir or one.host_path
    return bool(made or local or one.nfs or (one.csi and one.csi.read_only))
