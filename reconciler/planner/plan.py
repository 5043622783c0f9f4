"""The passes of a plan, in order. The same inputs in any order give the same plan."""

from collections.abc import Collection, Mapping

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Plan
from reconciler.model.policy import Policy, Schedule
from reconciler.model.progress import with_steps
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards import guard
from reconciler.planner.passes.allocate import allocate_idle, allocate_leftovers, borrow, set_by_set
from reconciler.planner.passes.await_work import await_work
from reconciler.planner.passes.consolidate import consolidate
from reconciler.planner.passes.constrain import apply_rules
from reconciler.planner.passes.demand import find_demand
from reconciler.planner.passes.divide import divide_pools
from reconciler.planner.passes.headroom import keep_headroom, keep_owned_headroom
from reconciler.planner.passes.loans import collect_spares, lend_across_pools, return_unneeded
from reconciler.planner.passes.maintain import maintain
from reconciler.planner.passes.minimise_moves import minimise_moves
from reconciler.planner.passes.name_services import name_services
from reconciler.planner.passes.note_blocks import note_blocks
from reconciler.planner.passes.preempt import preempt
from reconciler.planner.passes.prorate_pools import prorate_pools
from reconciler.planner.passes.quotas import meet_quotas
from reconciler.planner.passes.recall import recall_loans
from reconciler.planner.passes.release import release_idle
from reconciler.planner.passes.reserved import hold_reserved, return_reserved
from reconciler.planner.passes.scale import record_scales
from reconciler.planner.passes.sleepers import excuse_sleepers
from reconciler.planner.passes.stuck_jobs import find_stuck_jobs
from reconciler.planner.passes.weigh_moves import weigh_moves
from reconciler.planner.result import read_plan
from reconciler.planner.result.dues import with_dues
from reconciler.planner.state import State
from reconciler.planner.state.schedules import approaching, in_force_at

PASSES = (
    consolidate,
    apply_rules,
    divide_pools,
    return_reserved,
    collect_spares,
    meet_quotas,
    excuse_sleepers,
    hold_reserved,
    recall_loans,
    prorate_pools,
    find_demand,
    keep_owned_headroom,
    weigh_moves,
    set_by_set(allocate_idle, borrow, allocate_leftovers),
    lend_across_pools,
    preempt,
    keep_headroom,
    return_unneeded,
    release_idle,
    minimise_moves,
    note_blocks,
    await_work,
    record_scales,
    maintain,
    find_stuck_jobs,
    name_services,
)


def plan(
    policy: Policy, fleet: Fleet, snapshot: Snapshot, only: Collection[str] | None = None
) -> Plan:
    """Targets are for the whole fleet, also when `only` some nodes may move."""
    return decide(policy, fleet, snapshot, only)[0]


def decide(
    policy: Policy, fleet: Fleet, snapshot: Snapshot, only: Collection[str] | None = None
) -> tuple[Plan, State]:
    decided, state = _for_the_moment(policy, fleet, snapshot, only, {})
    if approaching(policy, snapshot.time) or any(node.cutoff for node in snapshot.nodes):
        from reconciler.planner.prepare import prepare

        def plan_later(later: Snapshot, gaps: Mapping[str, float]) -> Plan:
            return _for_the_moment(policy, fleet, later, None, gaps)[0]

        decided = prepare(decided, state, plan_later)
    if policy.power:
        from reconciler.planner.power import with_power

        decided = with_power(decided, state, policy.power)
    return with_steps(decided, state.policy, snapshot), state


def _for_the_moment(
    policy: Policy,
    fleet: Fleet,
    snapshot: Snapshot,
    only: Collection[str] | None,
    gaps: Mapping[str, float],
) -> tuple[Plan, State]:
    def run_passes(schedule: Schedule | None, only: Collection[str] | None = None) -> State:
        state = State.of(policy, fleet, snapshot, schedule, only)
        state.ranking.gaps = gaps
        for run in PASSES:
            run(state)
        return state

    state = run_passes(in_force_at(policy, snapshot.time), only)
    return guard(with_dues(read_plan(state, run_passes), state), state, run_passes), state
