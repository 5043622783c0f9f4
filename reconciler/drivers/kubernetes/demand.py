"""Pods as jobs: those on members run, and those that the scheduler can't place are demand."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import ceil, copysign, log10
from typing import Any

from reconciler.drivers.kubernetes import resources
from reconciler.drivers.kubernetes.candidates import Candidates, Needs, Reach
from reconciler.drivers.kubernetes.nodes import Labels, groups_of
from reconciler.drivers.kubernetes.objects import Condition, KubeNode, Pod, condition
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.resources import Amounts, amounts, requests
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job

_CLAIM_AMISS = re.compile(r"persistentvolumeclaim|device class .* does not exist", re.IGNORECASE)
_GANG_KEYS = ("scheduling.k8s.io/group-name", "scheduling.x-k8s.io/pod-group", "pod-group-name")


def running(
    name: str, node: KubeNode, pods: Sequence[Pod], labels: Labels, targets: Mapping[str, str]
) -> Iterator[Job]:
    """The work on a node of the fleet, if it is a member. `targets` has `restarts_on` by uid."""
    if not (groups := groups_of(node, labels)):
        return
    # What the system and its daemons take is charged to the first pod. The node would otherwise
    # seem to have room for a pod that the scheduler has turned away.
    reserved = amounts(node.status.capacity) - amounts(node.status.allocatable)
    taken = Counter({key: n for key, n in reserved.items() if not resources.is_other(key)})
    for pod in pods:
        if not pod.is_work:
            taken += requests(pod)
    for pod in pods:
        if pod.is_work:
            asked = requests(pod) + taken
            yield _job(
                pod,
                asked,
                group=groups[0],
                state="running",
                runs_on=(name,),
                restarts_on=targets.get(pod.metadata.uid, ""),
                overhead_cpus=resources.cpus(taken),
                overhead_mib=int(resources.memory_mib(taken)),
            )
            taken.clear()


def waiting(
    reading: Reading, fleet: Fleet, groups: Mapping[str, Group], labels: Labels
) -> Iterator[Job]:
    """The unplaced pods that some group's nodes could run."""
    if not reading.unplaced:
        return
    reach_of = cache(Candidates(reading, fleet, groups, labels).reach)
    for pod in reading.unplaced:
        verdict = condition(pod.status.conditions, "PodScheduled")
        if not verdict or not pod.is_work or pod.is_terminating:
            continue
        asked = requests(pod)
        reach = reach_of(Needs.of(pod, asked))
        if not reach.groups:
            continue
        obstacle = _obstacle(pod, verdict, reach)
        yield _job(
            pod,
            asked,
            group=reach.groups[0],
            also_in=reach.groups[1:],
            state="blocked" if obstacle else "pending",
            reason=obstacle or verdict.message,
            only_on=reach.only_on,
            exclusive=_needs_another_node(pod),
            unschedulable=verdict.reason == "Unschedulable" and not is_in_gang(pod),
        )


def _obstacle(pod: Pod, verdict: Condition, reach: Reach) -> str:
    """What it waits for, if another node would not help."""
    if verdict.reason != "Unschedulable" or _CLAIM_AMISS.search(verdict.message):
        return verdict.message or verdict.reason or "not yet scheduled"
    if pod.status.nominated_node_name:
        return f"the scheduler is making room on {pod.status.nominated_node_name}"
    if not reach.fits:
        return "no node that may join meets its requests, selectors and tolerations"
    return ""


def is_in_gang(pod: Pod) -> bool:
    """Its scheduler refuses it a node that has room, until there is room for the whole gang."""
    return any(key in pod.metadata.labels or key in pod.metadata.annotations for key in _GANG_KEYS)


def _needs_another_node(pod: Pod) -> bool:
    """Free CPUs and memory on a node that already has work may be of no use to it."""
    apart = pod.spec.affinity.pod_anti_affinity.required
    return any(term.topology_key == "kubernetes.io/hostname" for term in apart) or any(
        port.host_port for container in pod.spec.containers for port in container.ports
    )


def _job(pod: Pod, asked: Amounts, **details: Any) -> Job:
    priority = pod.spec.priority
    return Job(
        id=pod.name,
        user=pod.metadata.namespace,
        cpus=resources.cpus(asked),
        memory_mib=ceil(resources.memory_mib(asked)),
        gpus=resources.gpus(asked),
        resources=resources.others(asked),
        # Priority classes span billions either side of 0, and ours is a weight around 50.
        priority=50 + copysign(5 * log10(1 + abs(priority)), priority),
        runtime_s=pod.spec.active_deadline_seconds,
        submitted=pod.metadata.creation_timestamp,
        started=pod.status.start_time,
        service=pod.never_ends,
        **details,
    )
