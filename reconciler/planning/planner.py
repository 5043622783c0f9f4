"""The pure planner: no I/O, no clock, and the same plan for the same inputs in any order."""

from collections.abc import Collection
from dataclasses import replace

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planning.change import limit_change
from reconciler.planning.draft import Draft
from reconciler.planning.guards import check_sight, close_conflicts, defer, defer_pinned, limit_rate
from reconciler.planning.obstacles import Obstacles
from reconciler.planning.refused_jobs import refused_jobs
from reconciler.planning.schedules import in_force_at


def plan(
    policy: Policy, fleet: Fleet, snapshot: Snapshot, only: Collection[str] | None = None
) -> Plan:
    """Targets are for the whole fleet, also when `only` some nodes may move."""
    return guard(Draft(policy, in_force_at(policy, snapshot.time), fleet, snapshot, only), only)


def guard(draft: Draft, only: Collection[str] | None = None) -> Plan:
    policy, rules, fleet, snapshot = draft.policy, draft.rules, draft.fleet, draft.snapshot
    wanted = draft.plan()
    if not (wanted.moves or wanted.repairs or snapshot.frozen):
        return wanted
    obstacles = Obstacles(draft)
    plan = defer_pinned(obstacles.avoid(wanted), fleet)
    if only is not None:
        plan = defer(plan, lambda move: None if move.node in only else "outside --limit")
    plan = limit_change(
        plan,
        policy,
        len(fleet),
        snapshot,
        lambda schedule: Draft(policy, schedule, fleet, snapshot).moves(),
    )
    plan = obstacles.keep_bounds(check_sight(plan, rules, fleet, snapshot))
    plan = close_conflicts(obstacles.keep_bounds(limit_rate(plan, rules, snapshot)), snapshot)
    return replace(
        plan,
        deferred=(*plan.deferred, *draft.reservations.postponed),
        notes=(*plan.notes, *refused_jobs(plan, rules, snapshot)),
    )
