"""Why a job waits."""

from collections.abc import Iterator

from reconciler.model.explanation import Explanation, Fact
from reconciler.model.names import fold
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.algorithms import all_pools
from reconciler.planner.algorithms.base import CountingAlgorithm
from reconciler.planner.explain.group import limits_reached
from reconciler.planner.explain.node import UNDECIDED
from reconciler.planner.explain.owners import about_job
from reconciler.planner.passes.diagnose import job_rejections
from reconciler.planner.passes.recall import recalled_for
from reconciler.planner.result import cant_start
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, Rejections, best, size, union
from reconciler.planner.words import duration, must_start


def explain_job(job: Job, state: State, plan: Plan) -> Explanation:
    facts: dict[str, Fact] = {
        "state": job.state,
        "group": job.group,
        "also_in": job.also_in,
        "user": job.user or None,
        "tasks": job.count,
        "nodes_per_task": job.nodes,
        "cpus": job.cpus,
        "memory_mib": job.memory_mib or None,
        "gpus": job.gpus or None,
        "features": job.features,
        "blocks_per_task": 1 if job.one_block else None,
        "licenses": job.licenses,
        "scheduler_says": job.reason or None,
    }
    summary, because = _verdict(job, state, plan, facts)
    because += about_job(job, state)
    return Explanation("job", job.id, f"Job {job.id} {summary}.", tuple(because), facts)


def _verdict(job: Job, state: State, plan: Plan, facts: dict[str, Fact]) -> tuple[str, list[str]]:
    group = job.group
    if job.state == "running":
        return f"is running {f'on {fold(job.runs_on)}' if job.runs_on else f'in {group}'}", []
    if group not in plan.groups:
        return "is left out", [f"The policy has no group {group}."]
    if job.state == "blocked":
        return "pulls no node", ["It waits for something that more nodes would not bring."]
    due, usable = state.urgency.due(job), state.hardware.fitting(job) & state.nodes.eligible[group]
    facts |= {"latest_start_s": round(due), "nodes_that_fit": size(usable)}
    target = f"{group}, which is to have {counted(plan.groups[group].target, 'node')}"
    if any(one is job for one in recalled_for(state).values()):
        return f"recalls nodes that {group} has lent", []
    if group in state.record.undecided:
        return "waits", [UNDECIDED]
    if not (pools := [one for one in all_pools(state) if group in one.pool.groups]):
        return "pulls no node", [f"No demand-driven pool serves {target}."]
    for one in plan.stuck:
        if one.subject == job.id and one.reason.startswith(cant_start(job)):
            return "is stuck", [one.reason.removeprefix(cant_start(job))]
    rank = next(rank for rank, other in enumerate(state.jobs.queue) if other is job)
    if reason := state.record.unschedulable.get(state.shapes.by_rank[rank]):
        return "can't run on the nodes that it may have", [reason, *_left_out(group, state)]
    facts |= {"place_in_line": rank + 1, "jobs_in_line": len(state.jobs.queue)}
    because = [f"It {must_start(due)}.", *(one.about_job(rank) for one in pools)]
    if all(isinstance(one, CountingAlgorithm) for one in pools):
        because += _deferrals([move for move in plan.deferred if _brings(move, group)])
        because += _licences(rank, state)
        others = usable & ~state.assignment.members[group]
        because += (
            f"{group} is at a limit: {at.reason}." for at in limits_reached(state, group, others)
        )
        because += _by_reason(others, job_rejections(state, rank), "Not for it ({})")
        return f"waits its turn in {target}", because
    facts |= {"slots": state.capacity.asked[rank], "slots_lacking": state.capacity.lacks[rank]}
    summary, service = _service(rank, usable, state, plan)
    return summary, because + service


def _left_out(group: str, state: State) -> Iterator[str]:
    """What is out of reach today may not be once these are back."""
    may_join = state.policy.groups[group].nodes
    if away := [node.name for node in state.nodes.uncounted if node.name in may_join]:
        yield f"That leaves out {counted(len(away), 'held or unknown node')}: {fold(away)}."


def _brings(move: Move, group: str) -> bool:
    return move.destination == group != move.source


def _deferrals(moves: list[Move]) -> list[str]:
    return [f"A move is deferred: {reason}." for reason in sorted({move.reason for move in moves})]


def _service(rank: int, usable: NodeSet, state: State, plan: Plan) -> tuple[str, list[str]]:
    job, nodes, assignment = state.jobs.queue[rank], state.nodes, state.assignment
    coming = {
        nodes.counted[node].name
        for node, reason in assignment.reasons.items()
        if reason.job is job and assignment.place[node] != nodes.counted[node].group
    }
    because = [f"{counted(len(coming), 'node')} for it: {fold(coming)}."] if coming else []
    span = state.capacity.spans.get(rank, NONE)
    if blocks := {nodes.counted[best(part)].block for part in nodes.by_block(span)}:
        because.append(f"It counts on nodes in {counted(len(blocks), 'block')}: {fold(blocks)}.")
    # A job also counts on nodes that move for a split, a bound or another job.
    counted_on = usable & ~assignment.unclaimed
    held_up = [
        move
        for move in plan.deferred
        if move.node in coming
        or (_brings(move, job.group) and nodes.named([move.node]) & counted_on)
    ]
    because += _deferrals(held_up)
    if lacks := state.capacity.lacks[rank]:
        asked = state.capacity.asked[rank]
        summary = f"gets {asked - lacks:,} of its {asked:,} slots" if lacks < asked else "waits"
        return summary, [*because, *_licences(rank, state), *_obstacles(rank, usable, state)]
    if late := {move.node for move in held_up}:
        at_hand = usable & assignment.members[job.group] & ~nodes.named(late)
        is_sure = coming & late or size(at_hand) < job.nodes
        return f"{'waits' if is_sure else 'may have to wait'} for deferred moves", because
    groups = " or ".join(state.groups_of(job))
    if (start := state.record.own_starts.get(rank)) is not None and not coming:
        move_s = state.outlook(job.group).move_s
        because.append(
            f"Work there should make room within {duration(start)}. A move takes "
            f"{duration(move_s)}, and wouldn't gain enough."
        )
        return f"waits for {job.group}'s own nodes", because
    because.append(f"The scheduler of {groups} decides when it starts.")
    return "gets its nodes" if coming else f"has room in {groups}, now or on its way", because


def _licences(rank: int, state: State) -> Iterator[str]:
    missing = state.capacity.missing(rank)
    for name, free in state.seats.short_of(state.jobs.queue[rank], missing).items():
        too_few = f"{counted(free, 'free seat')}, and it lacks {missing} nodes"
        yield f"Licence {name} has {too_few if free > 0 else 'no free seat'}."


def _obstacles(rank: int, usable: NodeSet, state: State) -> Iterator[str]:
    job, unclaimed = state.jobs.queue[rank], state.assignment.unclaimed
    yield from state.record.remarks.get(state.shapes.by_rank[rank], ())
    if not state.seats.suffice(job):
        return
    idle, busy = usable & state.nodes.empty, usable & state.nodes.busy
    rejections = job_rejections(state, rank)
    yield f"It could use {counted(size(usable), 'node')}."
    if busy:
        yield f"Busy: {size(busy):,}."
    if claimed := size(idle & ~unclaimed):
        yield f"Idle, and given to it or to work whose turn comes first: {claimed:,}."
    rest = "its pools have used their share and can borrow no more"
    if job.nodes > 1:
        rest = "too few to start it, or beyond its pools' share"
    if job.one_block:
        rest = "in another block than the one that it waits for, or beyond its pools' share"
    yield from _by_reason(idle & unclaimed, rejections | {rest: ANY}, "Idle, but {}")
    if not (busy := busy & ~state.assignment.members[job.group]):
        return
    fitting, threshold = state.hardware.fitting(job), state.policy.placement.preempt_above
    load = state.load(job.group, fitting)
    if not state.is_crowded(job.group, fitting):
        yield f"No busy node is drained at {load:.0%} load: that takes over {threshold:.0%}."
        return
    rejections = {"other work counts on them": ~unclaimed} | rejections
    yield from _by_reason(busy, rejections, "Not drained ({})")
    if busy & ~union(rejections.values()):
        yield (
            f"The load is {load:.0%}, but no other busy node yields to it. Their work is due as "
            "soon, or within its user's fair share or its pool's share."
        )
        if job.nodes > 1:
            yield "A multi-node job drains all the nodes that it lacks, or none."


def _by_reason(nodes: NodeSet, rejections: Rejections, form: str) -> Iterator[str]:
    for reason, ruled_out in rejections.items():
        if some := nodes & ruled_out:
            yield f"{form.format(reason)}: {size(some):,}."
            nodes ^= some
