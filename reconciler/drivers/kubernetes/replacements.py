"""Whether the pods that we have evicted from a node have been replaced.

The record is an annotation on the node, written before the evictions, so any later run has it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated

import msgspec

from reconciler.drivers.kubernetes.fence import fence_of
from reconciler.drivers.kubernetes.objects import KubeNode, Pod, condition
from reconciler.drivers.kubernetes.reading import Reading

ANNOTATION = "reconcile/evicted"
START_MINUTES = 15
"""Long enough to pull an image and load a model."""
BACKOFF = timedelta(minutes=30)
_STARTING = ("", "ContainerCreating", "PodInitializing")
_LISTED = ("ReplicaSet", "StatefulSet")


class Workload(msgspec.Struct):
    name: str
    ready: int
    """How many of its pods were ready before the evictions."""


class Record(msgspec.Struct):
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    workloads: dict[str, Workload]
    """By the uid of their controller."""


def owner_of(pod: Pod) -> str:
    return owner.uid if (owner := pod.controller) else ""


class Replacements:
    def __init__(self, reading: Reading, now: datetime) -> None:
        self._reading, self._now = reading, now

    def record(self, pods: Iterable[Pod]) -> str:
        """For evicting these."""
        workloads = {
            owner.uid: Workload(f"{owner.kind} {pod.metadata.namespace}/{owner.name}", ready)
            for pod in pods
            if (owner := pod.controller) and (ready := self._ready(owner.uid))
        }
        return msgspec.json.encode(Record(self._now, workloads)).decode()

    def awaited(self, node: KubeNode) -> str:
        """What a fenced node must stay for, though its own pods may have gone."""
        names = (workload.name for workload in self._short(node).values())
        return next((f"a new pod of {name} is not ready yet" for name in names), "")

    def failure(self, name: str) -> str:
        """Why a fenced node's replacements are not worth waiting for."""
        node = self._reading.nodes[name]
        if not (short := self._short(node)) or not (record := _record_of(node)):
            return ""
        # Until the old pod has gone, its anti-affinity or its volume may keep the new one waiting.
        ending = any(pod.is_terminating for pod in self._reading.work_on(name))
        for uid, workload in short.items():
            for pod in self._unready(uid):
                if why := self._fault(pod, unplaced_too=not ending):
                    return f"the replacement pod {pod.name} {why}"
            if self._now - record.time > timedelta(minutes=START_MINUTES):
                return f"no new pod of {workload.name} was ready within {START_MINUTES} minutes"
        return ""

    def risk(self, pod: Pod) -> str:
        """Why its replacement can't be expected to start, as the rest of a sentence about it."""
        uid = owner_of(pod)
        if until := self._given_up.get(uid):
            time = f"{until.astimezone(UTC):%H:%M} UTC"
            return (
                f"is not moved before {time}, since the last replacement of its kind didn't start"
            )
        for other in self._unready(uid):
            if why := self._fault(other, unplaced_too=False):
                return why if other is pod else f"has a replica, {other.name}, that {why}"
        return ""

    def is_starting(self, pod: Pod) -> bool:
        """Some pod of its workload is not ready, or has yet to be made."""
        return bool(self._unready(owner_of(pod))) or owner_of(pod) in self._awaited

    def _unready(self, uid: str) -> list[Pod]:
        return self._pods[uid, False]

    def _ready(self, uid: str) -> int:
        return len(self._pods[uid, True])

    def _fault(self, pod: Pod, *, unplaced_too: bool) -> str:
        status, created = pod.status, pod.metadata.creation_timestamp
        verdict = condition(status.conditions, "PodScheduled")
        if unplaced_too and verdict and verdict.reason == "Unschedulable":
            return f"can't be scheduled ({verdict.message.partition(' preemption:')[0]})"
        for one in (*status.init_container_statuses, *status.container_statuses):
            if one.state and one.state.waiting and one.state.waiting.reason not in _STARTING:
                return f"doesn't start ({one.state.waiting.reason})"
            if one.restart_count:
                return "has restarted, and is not ready"
        if created and self._now - created > timedelta(minutes=START_MINUTES):
            return "is not ready"
        return ""

    def _short(self, node: KubeNode) -> Mapping[str, Workload]:
        record = _record_of(node)
        workloads = record.workloads.items() if record and fence_of(node) else ()
        return {uid: one for uid, one in workloads if self._lacks_pods(uid, one)}

    def _lacks_pods(self, uid: str, workload: Workload) -> bool:
        if (ready := self._ready(uid)) >= workload.ready:
            return False
        # It may have been scaled down, rolled over or deleted meanwhile.
        replicas, is_listed = self._reading.replicas, workload.name.split()[0] in _LISTED
        return replicas is None or not is_listed or ready < replicas.get(uid, 0)

    @cached_property
    def _pods(self) -> dict[tuple[str, bool], list[Pod]]:
        """By their controller, and whether they are ready."""
        pods: dict[tuple[str, bool], list[Pod]] = defaultdict(list)
        for pod in self._reading.pods:
            if not pod.is_terminating:
                pods[owner_of(pod), pod.is_ready].append(pod)
        return pods

    @cached_property
    def _awaited(self) -> set[str]:
        return {uid for node in self._reading.nodes.values() for uid in self._short(node)}

    @cached_property
    def _given_up(self) -> dict[str, datetime]:
        """A node keeps its record when it goes back into service before the replacements start."""
        back = (node for node in self._reading.nodes.values() if not fence_of(node))
        return {
            uid: record.time + BACKOFF
            for record in filter(None, map(_record_of, back))
            if record.time + BACKOFF > self._now
            for uid in record.workloads
        }


def _record_of(node: KubeNode) -> Record | None:
    if text := node.metadata.annotations.get(ANNOTATION):
        try:
            return msgspec.json.decode(text, type=Record)
        except msgspec.DecodeError:
            return None
    return None
