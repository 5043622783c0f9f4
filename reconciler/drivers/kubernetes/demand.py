"""Pods as jobs: those on members run, and those that the scheduler can't place are demand."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from math import ceil, copysign, log10
from typing import Any

from reconciler.drivers.kubernetes import resources
from reconciler.drivers.kubernetes.nodes import Labels, groups_of
from reconciler.drivers.kubernetes.objects import Condition, KubeNode, Pod, condition
from reconciler.drivers.kubernetes.resources import Amounts, amounts, requests
from reconciler.drivers.kubernetes.selectors import Constraints
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job


def running(name: str, node: KubeNode, pods: Sequence[Pod], labels: Labels) -> Iterator[Job]:
    """The work on a node of the fleet, if it is a member."""
    if not (groups := groups_of(node, labels)):
        return
    # What the system and its daemons take is charged to the first pod. The node would otherwise
    # seem to have room for a pod that the scheduler has turned away.
    taken = amounts(node.status.capacity) - amounts(node.status.allocatable)
    for pod in pods:
        if not pod.is_work:
            taken += requests(pod)
    for pod in pods:
        if pod.is_work:
            asked = requests(pod) + taken
            yield _job(pod, asked, group=groups[0], state="running", runs_on=(name,))
            taken.clear()


def waiting(
    pods: Sequence[Pod], nodes: Mapping[str, KubeNode], groups: Mapping[str, Group], labels: Labels
) -> Iterator[Job]:
    """The unplaced pods that some group's nodes could run."""
    if not pods:
        return
    reach_of = cache(partial(_reach, candidates=_candidates(nodes, groups, labels), labels=labels))
    for pod in pods:
        verdict = condition(pod.status.conditions, "PodScheduled")
        if not verdict or not pod.is_work or pod.metadata.deletion_timestamp:
            continue
        asked = requests(pod)
        reach = reach_of(Constraints.of(pod), frozenset(asked))
        if not reach.groups:
            continue
        obstacle = _obstacle(pod, verdict, asked, reach)
        yield _job(
            pod,
            asked,
            group=reach.groups[0],
            also_in=reach.groups[1:],
            state="blocked" if obstacle else "pending",
            reason=obstacle or verdict.message,
            only_on=reach.only_on,
            exclusive=_needs_another_node(pod),
        )


@frozen
class _Reach:
    """Where pods with one set of constraints could run."""

    groups: tuple[str, ...]
    only_on: tuple[str, ...]
    sizes: Sequence[Amounts]


_Candidates = Mapping[str, Mapping[str, tuple[KubeNode, Mapping[str, str]]]]
"""For each group the nodes that may join it, each with the labels that it would then have."""


def _candidates(
    nodes: Mapping[str, KubeNode], groups: Mapping[str, Group], labels: Labels
) -> _Candidates:
    ours = set(labels.values())
    bare = {
        name: dict(label for label in node.metadata.labels.items() if label not in ours)
        for name, node in nodes.items()
    }
    return {
        group: {
            name: (node, bare[name] | {key: value})
            for name, node in nodes.items()
            if name in groups[group].nodes
        }
        for group, (key, value) in labels.items()
    }


def _reach(
    constraints: Constraints, needs: frozenset[str], candidates: _Candidates, labels: Labels
) -> _Reach:
    selector = dict(constraints.selector)
    serving, allowed, sizes = set(), set(), {}
    for group, (key, value) in labels.items():
        if selector.get(key, value) != value:
            continue
        for name, (node, labelled) in candidates[group].items():
            size = tuple(node.status.allocatable.get(resource, "0") for resource in needs)
            if "0" not in size and constraints.allow(node, labelled):
                serving.add(group)
                allowed.add(name)
                sizes[size] = node.status.allocatable
    named = (group for group, label in labels.items() if label in constraints.selector)
    everywhere = all(candidates[group].keys() <= allowed for group in serving)
    return _Reach(
        groups=tuple(sorted(serving or named)),
        only_on=() if everywhere else tuple(sorted(allowed)),
        sizes=[amounts(size) for size in sizes.values()],
    )


def _obstacle(pod: Pod, verdict: Condition, asked: Amounts, reach: _Reach) -> str:
    """What it waits for, if another node would not help."""
    if verdict.reason != "Unschedulable" or "persistentvolumeclaim" in verdict.message.lower():
        return verdict.message or verdict.reason or "not yet scheduled"
    if pod.status.nominated_node_name:
        return f"the scheduler is making room on {pod.status.nominated_node_name}"
    if not any(asked <= size for size in reach.sizes):
        return "no node that may join meets its requests, selectors and tolerations"
    return ""


def _needs_another_node(pod: Pod) -> bool:
    """Free CPUs and memory on a node that already has work may be of no use to it."""
    apart = pod.spec.affinity.pod_anti_affinity.required
    return any(term.topology_key == "kubernetes.io/hostname" for term in apart) or any(
        port.host_port for container in pod.spec.containers for port in container.ports
    )


def _job(pod: Pod, asked: Amounts, **details: Any) -> Job:
    priority = pod.spec.priority
    return Job(
        id=f"{pod.metadata.namespace}/{pod.metadata.name}",
        user=pod.metadata.namespace,
        cpus=resources.cpus(asked),
        memory_mib=ceil(resources.memory_mib(asked)),
        gpus=resources.gpus(asked),
        # Priority classes span billions either side of 0, and ours is a weight around 50.
        priority=50 + copysign(5 * log10(1 + abs(priority)), priority),
        runtime_s=pod.spec.active_deadline_seconds,
        submitted=pod.metadata.creation_timestamp,
        started=pod.status.start_time,
        **details,
    )
