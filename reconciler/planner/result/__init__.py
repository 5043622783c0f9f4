"""A finished state, read off as a plan that no guard has seen yet."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

from reconciler.model.plan import GroupPlan, Move, Plan
from reconciler.model.policy import Dated, Schedule
from reconciler.model.snapshot import Job, Stuck
from reconciler.model.words import counted
from reconciler.planner.result.moves import read_moves
from reconciler.planner.result.stuck_nodes import (
    held_members,
    open_conflicts,
    sidelined,
    with_stuck,
)
from reconciler.planner.rules.drain_timeout import overdue
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import size
from reconciler.planner.state.schedules import in_force_at

Replan = Callable[[Schedule | None], State]
"""Runs the passes again with another schedule in force, or with none."""


def read_plan(state: State, replan: Replan) -> Plan:
    snapshot, record, moves = state.snapshot, state.record, read_moves(state)
    changes = tuple(move for move in moves if move.source != move.destination)
    jobs = _stuck_for_good(state, replan)
    plan = Plan(
        time=snapshot.time,
        groups=_groups(state),
        moves=changes,
        repairs=tuple(move for move in moves if move.source == move.destination),
        sidelined=tuple(sidelined(state)),
        problems=(*snapshot.problems, *record.problems),
        notes=tuple(dict.fromkeys(_notes(state, {one.subject for one in jobs}))),
        spare=size(state.assignment.members[None]),
        schedule=state.schedule.name if state.schedule else None,
        cursor=_cursor(state, changes),
        simulated=snapshot.simulated,
        next_job=next((job.id for job in state.jobs.queue if job.group not in state.sizings), None),
        # A conflict is news even of a node that is stuck for another reason.
        stuck=(*snapshot.stuck, *open_conflicts(state)),
    )
    return with_stuck(
        plan, [*held_members(state), *record.stuck, *overdue(moves, state.snapshot), *jobs]
    )


def cant_start(job: Job) -> str:
    return f"Job {job.id} of {job.group} can't start. "


def _stuck_for_good(state: State, replan: Replan) -> list[Stuck]:
    """Not the jobs that have a chance under a schedule that is still to come."""
    found = state.record.stuck_jobs
    for other in (None, *state.policy.schedules):
        is_over = other and isinstance(other.when, Dated) and other.when.end <= state.snapshot.time
        if found and other is not state.schedule and not is_over:
            then = {job.id for job, _ in replan(other).record.stuck_jobs}
            found = [(job, reason) for job, reason in found if job.id in then]
    return [Stuck(job.id, cant_start(job) + reason) for job, reason in found]


def _cursor(state: State, moves: tuple[Move, ...]) -> str | None:
    if state.policy.placement.algorithm != "round_next_fit":
        return None
    is_ranked = moves and moves[-1].node in state.ranking.turn
    return moves[-1].node if is_ranked else state.snapshot.cursor


def _groups(state: State) -> dict[str, GroupPlan]:
    nodes, assignment, sizings = state.nodes, state.assignment, state.sizings
    retiring = Counter(node.group for node in nodes.retiring if node.state != "held")
    return {
        name: GroupPlan(
            group.driver.kind,
            size(nodes.origin[name]) + retiring[name],
            size(assignment.members[name]),
            sizings[name].waiting if name in sizings else state.jobs.waiting[name],
            {region: assignment.count(name, inside) for region, inside in nodes.regions.items()},
            sizings[name].wanted if name in sizings and sizings[name].reading else None,
        )
        for name, group in state.policy.groups.items()
    }


def _notes(state: State, stuck: set[str]) -> Iterator[str]:
    yield from state.record.notes
    for other in state.policy.schedules:
        alone = replace(state.policy, schedules=(other,))
        if (
            state.schedule
            and other is not state.schedule
            and in_force_at(alone, state.snapshot.time)
        ):
            yield (
                f"The schedule {other.name} is open too, but {state.schedule.name} displaces it: "
                "only one is in force at a time."
            )
    # These can't run for now, as when the nodes that they need are held.
    ids: dict[str, list[str]] = {}
    if left_out := state.record.unschedulable:
        for job in compress(state.jobs.queue, map(left_out.__contains__, state.shapes.by_rank)):
            if job.id not in stuck:
                ids.setdefault(job.group, []).append(job.id)
    for group, some in sorted(ids.items()):
        yield (
            f"{counted(len(some), 'job')} of {group} can't run on the nodes that it may have "
            f"now. See: reconcile explain {some[0]}"
        )
    for group in sorted({job.group for job in state.jobs.strays}):
        yield f'The jobs of "{group}" are left out: the policy has no such group.'
