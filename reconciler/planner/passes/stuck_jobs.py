"""Waiting jobs that no run will find nodes for. Work that waits for a full fleet is not here."""

from collections.abc import Iterator, Mapping
from itertools import compress

from reconciler.model.snapshot import Job, Stuck
from reconciler.planner.algorithms import all_pools
from reconciler.planner.passes.demand import cant_hold
from reconciler.planner.rules.bars import lasting_bar
from reconciler.planner.rules.reach import kept_by_mins, reach, too_wide
from reconciler.planner.rules.required_nodes import Listings, listings
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import each, set_of, size, union


def find_stuck_jobs(state: State) -> None:
    """Only demand promises a job nodes, so only jobs of the groups that it serves count."""
    record, pools = state.record, all_pools(state)
    served = {group for algorithm in pools for group in algorithm.pool.groups}
    reasons, short = {}, {}
    for chain in state.shapes.chains if pools else ():
        for shape in reversed(chain.shapes):
            job = state.shapes.examples[shape]
            if served.isdisjoint(groups := state.groups_of(job)):
                break
            if shape in record.no_room:
                reasons[shape] = record.unschedulable[shape]
            elif all(causes := [_never(state, shape, group) for group in groups]):
                reasons[shape] = causes[0]
            elif shape in record.unschedulable:
                continue
            elif job.nodes > 1 and _is_short(state, shape):
                short[shape] = job
            elif not job.unschedulable:
                break  # The rest of the chain asks for less.
    if reasons := reasons | _deadlocks(state, short):
        queue = zip(state.jobs.queue, state.shapes.by_rank, strict=True)
        record.stuck_jobs = [(job, reasons[shape]) for job, shape in queue if shape in reasons]
    record.stuck += (Stuck(one.pool.name, reason) for one in pools if (reason := one.stuck()))


def _is_short(state: State, shape: int, rivals: Listings | None = None) -> bool:
    job = state.shapes.examples[shape]
    return all(reach(state, shape, group, rivals) < job.nodes for group in state.groups_of(job))


def _never(state: State, shape: int, group: str) -> str:
    """Why the group could not run the job, even with every node idle and every hold lifted."""
    job, nodes, members = state.shapes.examples[shape], state.nodes, state.assignment.members
    fitting = state.shapes.fitting[shape] & nodes.eligible[group]
    barred = fitting & state.assignment.barred[group]
    has_enough = size(fitting & ~barred & members[group]) >= job.nodes
    if shape not in state.record.unschedulable and (
        has_enough or (job.nodes == 1 and fitting != barred)
    ):
        return ""
    may_join, aside = state.policy.groups[group].nodes, nodes.aside & ~listings(state).retiring
    away = set_of(n for n in each(aside) if nodes.states[n].name in may_join)
    if any(nodes.states[n].state == "unknown" and not nodes.states[n].cpus for n in each(away)):
        return cant_hold(state, job, group, None)
    usable = union(way[0][0] for way in state.hardware.layouts(job))
    usable &= nodes.eligible[group] | away
    if reason := cant_hold(state, job, group, usable):
        return reason
    if not state.hardware.holds(job, usable & ~state.hardware.recalled_too_soon(job)):
        return "It needs borrowed nodes, and its time limit is longer than their owner's recall."
    bars = {n: bar for n in each(barred) if (bar := lasting_bar(nodes.counted[n], group))}
    if not state.hardware.holds(job, usable & ~set_of(bars)):
        return f"The nodes that it needs can't join {group}: {min(bars.values())}."
    if job.nodes == 1 or usable & away:
        return ""
    others = usable & ~members[group]
    most = size(usable) - sum(kept_by_mins(state, others & members[at], at) for at in members)
    kept = f"It spans {job.nodes} nodes and can get {most}: a min or a split keeps the rest."
    return too_wide(state, job, group) or (kept if most < job.nodes else "")


def _deadlocks(state: State, short: Mapping[int, Job]) -> dict[int, str]:
    """Those that stay `short` of nodes when every other job has run and let go of its own."""
    while short:
        rivals = Listings(state, list(short.values()))
        still = {shape: job for shape, job in short.items() if _is_short(state, shape, rivals)}
        if len(still) == len(short):
            break
        short = still
    if not short:
        return {}
    fitting, members = state.hardware.fitting, state.assignment.members
    waiting = list(compress(state.jobs.queue, map(short.__contains__, state.shapes.by_rank)))

    def reasons(job: Job) -> Iterator[str]:
        for other in waiting:
            if other.group != job.group and fitting(other) & members[other.group] & fitting(job):
                yield (
                    f"It and job {other.id} of {other.group} each keep a node that the other needs."
                    " Neither starts until one is cancelled or moved to the other's partition."
                )

    return {shape: reason for shape, job in short.items() if (reason := next(reasons(job), ""))}
