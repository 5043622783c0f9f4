"""Free capacity for a group's next work, from the nodes that no waiting work has claimed."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from math import ceil, fsum

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.algorithms import pool_sets
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.allocation.rounds import Request
from reconciler.planner.passes.allocate import loan_to
from reconciler.planner.select import why_not
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import (
    ANY,
    NodeSet,
    best,
    each,
    has,
    just,
    set_of,
    size,
    union,
)
from reconciler.planner.state.services import services
from reconciler.planner.state.usage import share, usage
from reconciler.planner.words import spelled

_ROUNDING = 1e-6


@frozen
class _Need:
    used: float
    """What its running and waiting work takes, in nodes."""
    free: float
    nodes: int
    """Both together, as members."""
    fitting: NodeSet
    """The nodes that such work could use."""


def keep_owned_headroom(state: State) -> None:
    """On a group's own nodes, its headroom comes before others' waiting work."""
    nodes, assignment = state.nodes, state.assignment
    for group, need in _needs(state).items():
        if owned := nodes.owned.get(group):
            members = assignment.members[group] & ~nodes.absent
            idle = _fullest_first(state, members & owned & nodes.empty & need.fitting)
            lacks = max(0, need.nodes - size(members & nodes.busy))
            assignment.keep(f"part of the headroom of {group}", set_of(islice(idle, lacks)))


def keep_headroom(state: State) -> None:
    """Every group counts its own nodes before any takes another's."""
    needs, assignment = _needs(state), state.assignment
    for group, need in needs.items():
        lacks = need.nodes - size(
            _members(state, group, need) & ~(state.nodes.empty & assignment.unclaimed)
        )
        for turn in _turns(state, group):
            own = assignment.members[group] & assignment.unclaimed & state.nodes.empty
            for node in _fullest_first(state, own & need.fitting & turn.quota.division.nodes):
                if lacks <= 0 or turn.own(_request(state, group, just(node))) is None:
                    break
                lacks -= 1
    for group, need in needs.items():
        _grow(state, group, need)
    for group, need in needs.items():
        _record(state, group, need)


def _grow(state: State, group: str, need: _Need) -> None:
    nodes, assignment = state.nodes, state.assignment
    request = _request(state, group, need.fitting & ~assignment.members[group])
    reason = request.label(group, None)

    def is_short() -> bool:
        return size(_members(state, group, need)) < need.nodes

    def bring(some: NodeSet, why: MoveReason) -> None:
        for node in each(some & request.fitting & nodes.eligible[group] & ~nodes.absent):
            if is_short() and assignment.place[node] != group and not why_not(state, node, group):
                assignment.claim(node, group)
                assignment.move(node, group, why)

    owned, home = nodes.among(state.policy.groups[group].owns), replace(reason, cause="home")
    coming = state.candidates.headed[group]
    bring(owned & (coming | nodes.empty & assignment.unclaimed), home)
    bring(coming & nodes.busy & assignment.unclaimed, replace(reason, awaits=True))
    for turn in _turns(state, group):
        while is_short() and not (turn.own(request) is None and turn.take(request) is None):
            pass
    bring(owned & nodes.empty, home)
    bring(owned, home)


def _record(state: State, group: str, need: _Need) -> None:
    members = size(_members(state, group, need))
    free = max(0, members - need.used)
    uses = f"{group} uses {_roughly(need.used)} of {counted(members, 'node')}"
    state.record.headroom[group] = said = (
        f"{uses}, which leaves {_roughly(free)} free for a headroom of {_roughly(need.free)}."
    )
    if members < need.nodes:
        most = state.policy.groups[group].max
        why = f"Its max is {most:,}." if most and members >= most else "No other node is free."
        state.record.notes.append(f"{said} {why}")


def _roughly(nodes: float) -> str:
    return f"{round(nodes, 2 if nodes < 1 else 1):,g}"


def _members(state: State, group: str, need: _Need) -> NodeSet:
    nodes = state.nodes
    return state.assignment.members[group] & ~nodes.absent & (need.fitting | nodes.busy)


def _fullest_first(state: State, nodes: NodeSet) -> list[int]:
    """Then those that others would take last."""
    serving = nodes & services(state).movable
    return [*reversed(list(each(serving))), *reversed(list(each(nodes & ~serving)))]


def _request(state: State, group: str, nodes: NodeSet) -> Request:
    amount = state.policy.groups[group].headroom
    assert amount
    reason = MoveReason("demand", f"{group} keeps a headroom of {spelled(amount)}")
    return Request(group, nodes, None, lambda *_: reason)


def _turns(state: State, group: str) -> Iterator[IdleRound]:
    """Within each of its pools' share, and what the others will lend."""
    for pools in pool_sets(state):
        for algorithm in pools:
            if group in algorithm.pool.groups:
                loan = loan_to(algorithm, pools)
                algorithm.quota.left += loan
                yield IdleRound(state, algorithm.quota, leftovers=True)
                algorithm.quota.left -= loan


@per_plan
def _needs(state: State) -> dict[str, _Need]:
    """Not for a group whose demand is unknown."""
    served = {g for pools in pool_sets(state) for one in pools for g in one.pool.groups}
    groups = (state.policy.groups[name] for name in sorted(served - state.record.undecided))
    return {group.name: _need(state, group.name) for group in groups if group.headroom}


def _need(state: State, group: str) -> _Need:
    amount = state.policy.groups[group].headroom
    assert amount
    if sizing := state.sizings.get(group):
        return _Need(sizing.target - sizing.headroom, sizing.headroom, sizing.target, ANY)
    used = _running(state, group) + _waiting(state, group)
    free = float(amount.value * Fraction(used) / 100 if amount.unit == "percent" else amount.value)
    work = (job for job in (*state.jobs.running, *state.jobs.pending) if job.group == group)
    kinds = {(job.gpus, job.gpu_type, job.features, job.resources): job for job in work}
    fitting = union(map(state.hardware.fitting, map(_anywhere, kinds.values())))
    return _Need(used, free, ceil(used + free - _ROUNDING), fitting or ANY)


def _running(state: State, group: str) -> float:
    """Work that stays in the group. Services do, even when their node leaves."""
    nodes, load = state.nodes, state.policy.placement.target_load
    members = nodes.origin[group] & ~nodes.absent & (nodes.busy | services(state).nodes)
    leaving = ~state.assignment.members[group] | nodes.draining

    def used(number: int) -> float:
        node, tenants = nodes.counted[number], state.tenants(number)
        if has(leaving, number):
            tenants = [pair for pair in tenants if pair[0].service]
            return usage(node, tenants, load) if tenants else 0
        return 1 if node.name in state.jobs.guessed else usage(node, tenants, load)

    return fsum(map(used, each(members)))


def _waiting(state: State, group: str) -> float:
    nodes, load, total = state.nodes, state.policy.placement.target_load, 0.0
    queue = zip(state.jobs.queue, state.shapes.by_rank, state.capacity.asked, strict=True)
    for job, shape, slots in queue:
        if job.group == group and slots:
            usable = state.shapes.fitting[shape] & nodes.eligible[group]
            if usable := usable & nodes.origin[group] or usable:
                total += slots * share(job, nodes.counted[best(usable)], load)
    return total


def _anywhere(job: Job) -> Job:
    return replace(job, nodes=1, only_on=(), not_on=(), including=())
