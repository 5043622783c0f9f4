"""Owned nodes go to a borrower whose own pools don't cover them, and come home when unneeded."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.model.snapshot import Job
from reconciler.planner.algorithms import all_pools
from reconciler.planner.allocation.exchange import exchange
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.allocation.rounds import PoolQuota
from reconciler.planner.rules.ownership import unread_queues
from reconciler.planner.select import why_not
from reconciler.planner.state import State, follows_demand
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import NONE, NodeSet, each, has, just, set_of, size, union


def collect_spares(state: State) -> None:
    """An owned node that is in no group goes to its owner, in a pool or not."""
    nodes, assignment = state.nodes, state.assignment
    for owner, owned in nodes.owned.items():
        spare = owned & assignment.members[None] & nodes.eligible[owner] & ~nodes.absent
        for node in each(spare & ~assignment.barred[owner]):
            if has_room(state, node, owner):
                assignment.move(node, owner, MoveReason("home", f"{owner} owns it"))


def lend_across_pools(state: State) -> None:
    """After the pools have had their own nodes, so that unowned ones go first."""
    owned = union(state.nodes.owned.values())
    for division in state.divisions if owned else ():
        if not (division.nodes & owned and all(pool.lend for pool in division.pools)):
            continue
        served = {group for pool in division.on_demand for group in pool.groups}
        pools = [algorithm.pool for algorithm in all_pools(state)]
        if outsiders := {group for pool in pools for group in pool.groups} - served:
            lendable = replace(division, nodes=division.nodes & owned)
            pool = replace(pools[0], groups=tuple(sorted(outsiders)))
            turn = IdleRound(state, PoolQuota(pool, lendable, {}, size(lendable.nodes)))
            for rank in turn.waiting(range(len(state.jobs.queue))):
                turn.serve(rank, _for_job)


def _for_job(group: str, job: Job | None) -> MoveReason:
    assert job
    return MoveReason("demand", f"job {job.id} waits in {group}", job)


def return_unneeded(state: State) -> None:
    """A lent node goes home once it is idle, and no job, split or `min` counts on it."""
    nodes, assignment = state.nodes, state.assignment
    for owner, owned in nodes.owned.items():
        borrowers = nodes.origin.keys() - {owner, None} - unread_queues(state)
        idle = owned & nodes.empty & union(nodes.origin[group] for group in borrowers)
        idle &= nodes.eligible[owner] & assignment.unclaimed & assignment.movable
        idle &= ~set_of(assignment.reasons) if idle else idle
        for node in _free_to_go(state, owner, idle):
            why = f"{owner} owns it, and {assignment.place[node]} no longer needs it"
            assignment.move(node, owner, MoveReason("home", why))


def _free_to_go(state: State, owner: str, nodes: NodeSet) -> Iterator[int]:
    """One that a borrower's `min` keeps goes too, if an idle unowned node can stand in for it."""
    assignment, kept = state.assignment, NONE
    for node in each(nodes):
        if has(kept, node):
            continue
        if refusal := why_not(state, node, owner):
            kept |= refusal[1] & nodes & ~assignment.members[owner]
        else:
            yield node
    failed: dict[str, NodeSet] = {}
    unowned = state.nodes.empty & ~union(state.nodes.owned.values())
    while kept and follows_demand(state.policy):
        helpers = unowned & assignment.unclaimed & assignment.movable
        if (found := exchange(state, failed, owner, kept, helpers)) is None:
            return
        kept ^= just(found)
        yield found


def has_room(state: State, node: int, owner: str) -> bool:
    """Whether its owner's `max` and the budgets allow the node home."""
    effects = state.assignment.effects(node, owner)
    return not any(at.firm and change > 0 < at.gap(change) for at, change in effects)
