"""How much of a node its work takes, in a measure that is the same wherever each job runs."""

from math import inf

from reconciler.model.snapshot import Job, NodeState
from reconciler.planner.state.jobs import Tenants

TASK_ROUNDING = 1e-6
"""Keeps tasks that ask for fractions of a node from adding up to more than all of it."""


def usage(node: NodeState, tenants: Tenants, load: float = 1) -> float:
    """From 0 to 1, for a busy node. One whose work isn't listed is full."""
    if not tenants:
        return 1
    overhead = sum(j.overhead_cpus for j, _ in tenants), sum(j.overhead_mib for j, _ in tenants)
    return min(1, sum(slots * share(job, node, load, overhead) for job, slots in tenants))


def share(job: Job, node: NodeState, load: float, overhead: tuple[float, int] = (0, 0)) -> float:
    """One over the number of such tasks that the node holds, so that slivers count as used."""
    if job.concurrent:
        return 1 / job.concurrent
    if job.exclusive or not node.cpus:
        return 1
    offered = {one.name: one.count for one in node.resources}
    pairs = (
        (node.cpus * load - overhead[0], job.cpus - job.overhead_cpus),
        ((node.memory_mib or inf) - overhead[1], job.memory_mib - job.overhead_mib),
        (node.gpus or 0, job.gpus),
        *((offered.get(one.name, inf), one.count) for one in job.resources),
    )
    tasks = min((has / asked for has, asked in pairs if asked > TASK_ROUNDING), default=inf)
    return 0 if tasks == inf else 1 / max(1, int(tasks + TASK_ROUNDING))
