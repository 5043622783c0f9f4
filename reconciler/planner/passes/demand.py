"""What waits, what it may have, and which pools can decide. The later passes work from this."""

from functools import partial

from reconciler.model.errors import FailedError
from reconciler.model.snapshot import Job, NodeState, Problem, Stuck
from reconciler.model.words import counted
from reconciler.planner.algorithms import algorithm_for, pool_sets
from reconciler.planner.algorithms.base import PoolAlgorithm
from reconciler.planner.allocation.rounds import PoolQuota
from reconciler.planner.rules import RULES
from reconciler.planner.rules.min_stay import newcomers
from reconciler.planner.rules.ownership import unread_queues
from reconciler.planner.rules.reach import too_wide
from reconciler.planner.state import State, follows_demand
from reconciler.planner.state.candidates import Candidates
from reconciler.planner.state.capacity import Capacity
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    best,
    each,
    flagged,
    gather,
    just,
    set_of,
    size,
    union,
)


def find_demand(state: State) -> None:
    if not follows_demand(state.policy):
        return
    nodes, jobs, assignment = state.nodes, state.jobs, state.assignment
    placed = set_of(node for node in assignment.reasons if assignment.place[node])
    guests = nodes.busy & flagged(map(partial(runs_for_others, state), nodes.counted))
    state.candidates = _candidates(state, placed, guests)
    state.record.turned_down = {group: {} for group in state.policy.groups}
    _find_unschedulable(state)
    asked = jobs.by_rank([job.count * job.nodes or int(bool(job.post_job)) for job in jobs.pending])
    if left_out := state.record.unschedulable:
        shapes = zip(asked, state.shapes.by_rank, strict=True)
        asked = [0 if shape in left_out else slots for slots, shape in shapes]
    roomy, placement = nodes.busy & ~nodes.draining & ~guests, state.policy.placement
    state.capacity = Capacity(
        assignment, jobs, state.hardware, state.seats, placement, roomy, asked, list(asked)
    )
    assignment.keep("needed for a split, a bound, a reservation or its owner", placed)
    for rule in RULES:
        state.candidates.scarce.update(rule.withholds(state))
        for reason, kept in rule.keeps(state).items():
            assignment.keep(reason, kept)
    _start_pools(state)


def _candidates(state: State, placed: NodeSet, guests: NodeSet) -> Candidates:
    nodes, assignment, groups = state.nodes, state.assignment, state.policy.groups
    leaving = set_of(assignment.reasons) | nodes.draining
    headed = dict.fromkeys(groups, NONE) | gather(
        (to, just(node))
        for node in each(nodes.draining & ~placed)
        if (to := nodes.counted[node].to) and to != nodes.counted[node].group
    )
    arrived = placed | guests & ~leaving
    coming = {g: nodes.busy & (headed[g] | assignment.members[g] & arrived) for g in headed}
    requeued = union(nodes.origin[name] for name in groups if groups[name].requeue)
    at_once = union(nodes.origin[name] for name in groups if groups[name].stops_at_once)
    awaited = requeued and requeued & nodes.where(lambda node: node.awaited)
    return Candidates(
        allowed={group: may & ~assignment.barred[group] for group, may in nodes.eligible.items()},
        leaving=leaving,
        headed=headed,
        coming=coming,
        promised=union(headed[g] | coming[g] for g in headed if state.jobs.waiting[g]),
        awaited=awaited,
        stoppable=nodes.busy & (requeued & ~awaited | at_once),
    )


def runs_for_others(state: State, node: NodeState) -> bool:
    """Only another managed group's work runs on it, as after a move with no drain."""
    tenants = state.jobs.tenants.get(node.name)
    if not tenants or tenants[0][0].group == node.group:
        return False
    return all(node.group != job.group in state.policy.groups for job, _ in tenants)


def _find_unschedulable(state: State) -> None:
    nodes, record = state.nodes, state.record
    # A scheduler may not have looked yet at a node that has just arrived.
    idle = nodes.empty & ~nodes.draining & ~newcomers(state)
    for chain in state.shapes.chains:
        for shape in reversed(chain.shapes):
            job, fitting = state.shapes.examples[shape], state.shapes.fitting[shape]
            unused = idle & nodes.origin[job.group] & fitting if job.unschedulable else NONE
            if unused and size(unused) >= job.nodes:
                record.no_room.add(shape)
                record.unschedulable[shape] = (
                    f"It fits {nodes.counted[best(unused)].name}, which is idle in {job.group}, "
                    "and its scheduler still finds no room for it. It gets no more nodes."
                )
                continue
            causes = [
                cant_hold(state, job, group, fitting & nodes.eligible[group])
                or (too_wide(state, job, group) if job.nodes > 1 else "")
                for group in state.groups_of(job)
            ]
            if all(causes):
                record.unschedulable[shape] = causes[0]
            elif not job.unschedulable:
                break  # The rest of the chain asks for less.


def cant_hold(state: State, job: Job, group: str, usable: NodeSet | None) -> str:
    """Why one task could not run in the group on these nodes. None is nodes that we can't judge."""
    if (most := state.policy.groups[group].max) is not None and most < job.nodes:
        return f"It needs {counted(job.nodes, 'node')}, and {group} has a max of {most}."
    if usable is None or state.hardware.holds(job, usable):
        return ""
    if job.one_block and job.nodes > 1 and state.nodes.blocks:
        return f"It needs {job.nodes} nodes in one block, and no block has them for {group}."
    if 0 < size(usable) < job.nodes:
        return f"It spans {job.nodes} nodes, and only {size(usable)} that may join {group} fit it."
    if usable:
        return f"The nodes that may join {group} don't have the mix that it asks for."
    return f"No usable node that may join {group} has what it asks for."


def _start_pools(state: State) -> None:
    """No demand takes a node from a group whose needs are unknown, or one on its way there."""
    nodes, assignment, record = state.nodes, state.assignment, state.record
    unread = unread_queues(state)

    def has_gpus(division: Division) -> bool:
        return bool(division.nodes and nodes.counted[best(division.nodes)].gpus)

    # Plain work would take GPU nodes or owned ones if their set went first.
    owned = union(nodes.owned.values())
    for division in sorted(state.divisions, key=lambda at: (bool(at.nodes & owned), has_gpus(at))):
        working, pools = division.nodes & ~nodes.empty, []
        prepaid = {g: max(0, n - assignment.count(g, working)) for g, n in division.given.items()}
        for pool in sorted(division.on_demand, key=lambda pool: algorithm_for(pool).turn):
            algorithm = algorithm_for(pool)(state, PoolQuota(pool, division, prepaid))
            if unread.isdisjoint(pool.groups) and _prepares(algorithm):
                pools.append(algorithm)
            else:
                record.undecided.update(pool.groups)
        if pools:
            pool_sets(state).append(pools)
    for group in sorted((record.undecided | unread) & state.policy.groups.keys()):
        theirs = assignment.members[group] | state.candidates.headed[group]
        assignment.keep(f"the demand of {group} is unknown", theirs)


def _prepares(algorithm: PoolAlgorithm) -> bool:
    try:
        algorithm.prepare()
    except FailedError as error:
        pool, state = algorithm.pool, algorithm.state
        state.record.problems.append(Problem(f"Pool {pool.name} moves nothing. {error}"))
        if tasks := sum(state.jobs.waiting[group] for group in pool.groups):
            reason = f"{pool.algorithm} fails, with {counted(tasks, 'task')} waiting."
            state.record.stuck.append(Stuck(pool.name, reason))
        return False
    return True
