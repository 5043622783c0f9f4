"""A run and its snapshot, summed up as what the fleet is doing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from reconciler.documents.state import State
from reconciler.engine.alerts import alerts
from reconciler.engine.awaited import end_of, last_jobs
from reconciler.model.conditions import CONDITIONS, condition
from reconciler.model.overview import GroupStatus, Loan, MaintenanceStatus, MoveStatus, Overview
from reconciler.model.plan import Move
from reconciler.model.policy import Policy
from reconciler.model.run import Run, Status
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.planner.state.schedules import policy_at


def overview(run: Run, snapshot: Snapshot, state: State, policy: Policy) -> Overview:
    """`snapshot` has the nodes as the run leaves them."""
    states: dict[str | None, Counter[str]] = defaultdict(Counter)
    for (group, name), count in Counter((n.group, condition(n)) for n in snapshot.nodes).items():
        states[group][name] = count
    moves = tuple(sorted(_moves(run, snapshot), key=lambda move: -(move.age_s or 0)))
    return Overview(
        time=snapshot.time,
        status=_status(run, moves),
        policy=policy.source,
        alerts=tuple(alerts(run, snapshot, state, policy)),
        groups=dict(_groups(run, snapshot, policy_at(policy, snapshot.time), states)),
        spare=dict(states[None]),
        loans=tuple(_loans(snapshot, policy)),
        moves=moves,
        maintenance=tuple(_maintenance(snapshot, policy)),
        nodes=snapshot.nodes,
        schedule=run.plan.schedule,
        frozen=snapshot.frozen,
        simulated=run.plan.simulated,
    )


def _status(run: Run, moves: Sequence[MoveStatus]) -> Status:
    """To a dry run even a move that is under way is a change, which outranks what is stuck."""
    if run.status != "changes":
        return run.status
    if run.plan.stuck:
        return "stuck"
    return "changes" if any(move.state == "planned" for move in moves) else "waiting"


def _groups(
    run: Run, snapshot: Snapshot, policy: Policy, states: Mapping[str | None, Counter[str]]
) -> Iterator[tuple[str, GroupStatus]]:
    unread = {name for each in snapshot.problems for name in each.unread_groups}
    unqueued = unread.union(*(each.unread_demand for each in snapshot.problems))
    working = Counter(n.group for n in snapshot.nodes if n.state == "draining" and not n.empty)
    oldest: dict[str, datetime] = dict.fromkeys(policy.groups, snapshot.time)
    for job in snapshot.jobs:
        since = job.state == "pending" and job.count and job.submitted
        if since and since < oldest.get(job.group, since):
            oldest[job.group] = since
    for name, planned in run.plan.groups.items():
        counts, is_read = states[name], name not in unread
        nodes = sum(count for state, count in counts.items() if CONDITIONS[state].in_service)
        yield (
            name,
            GroupStatus(
                driver=planned.driver,
                nodes=nodes if is_read else None,
                target=planned.target if is_read else None,
                use=(counts["busy"] + working[name]) / nodes if is_read and nodes else None,
                waiting=None if name in unqueued else planned.waiting,
                oldest_wait_s=None if name in unqueued else _age_s(oldest[name], snapshot),
                sla_s=policy.groups[name].sla_s,
                states=dict(counts),
            ),
        )


def _loans(snapshot: Snapshot, policy: Policy) -> Iterator[Loan]:
    owners, lent = policy.owners(), defaultdict[tuple[str, str], list[NodeState]](list)
    for node in snapshot.nodes if owners else ():
        if (owner := owners.get(node.name)) and node.group and node.group != owner:
            lent[owner, node.group].append(node)
    for pair, nodes in sorted(lent.items()):
        since = min((node.since for node in nodes if node.since), default=None)
        yield Loan(*pair, tuple(node.name for node in nodes), since)


def _moves(run: Run, snapshot: Snapshot) -> Iterator[MoveStatus]:
    plan, outcomes = run.plan, run.outcomes
    draining = {node.name: node for node in snapshot.nodes if node.state == "draining"}
    left = {
        move.node: move
        for move in (*plan.moves, *plan.repairs)
        if move.node not in outcomes or outcomes[move.node].state in ("waiting", "queued")
    }
    deferred = {move.node: move for move in plan.deferred}
    awaited = {name for name, move in left.items() if move.waits_for}
    awaited.update(name for name, each in draining.items() if not each.empty)
    jobs = last_jobs(snapshot, awaited, {name for name, move in left.items() if move.consolidates})

    def status(move: Move) -> MoveStatus:
        job, node = jobs.get(move.node), draining.get(move.node)
        return MoveStatus(
            move.node,
            move.source,
            move.destination,
            "waiting" if node else "planned" if move.node in left else "deferred",
            move.cause,
            move.reason,
            _age_s(node.draining_since, snapshot) if node and node.draining_since else None,
            (node and (node.awaited or (node.step and f"step {node.step}"))) or move.waits_for,
            job.id if job else None,
            job.user if job else None,
            end_of(job) if job else None,
            move.stop_at,
        )

    yield from map(status, (left | {n: m for n, m in deferred.items() if n not in left}).values())
    # As under --limit, or when a failed move is on its way back.
    for name in sorted(draining.keys() - left.keys() - deferred.keys()):
        node = draining[name]
        begun = status(Move(name, node.group, node.to, "settle", "an earlier run began it"))
        yield replace(begun, reason=outcomes[name].detail) if name in outcomes else begun
    going = draining.keys() | {move.node for move in plan.moves}
    for each in (each for each in plan.prepared if each.node not in going):
        why = f"{each.reason}; it may be late: {each.late}" if each.late else each.reason
        yield MoveStatus(each.node, each.source, each.destination, "prepared", "prepare", why)


def _maintenance(snapshot: Snapshot, policy: Policy) -> Iterator[MaintenanceStatus]:
    for work in policy.maintenance:
        nodes = [node for node in snapshot.nodes if node.name in work.nodes]
        begun = (
            n.name
            for n in nodes
            if n.progress and n.progress.maintenance == work.name and not n.quarantined
        )
        done = sum(work.name in node.maintained for node in nodes)
        yield MaintenanceStatus(work.name, len(nodes), done, tuple(begun))


def _age_s(since: datetime, snapshot: Snapshot) -> float:
    return max(0, round((snapshot.time - since).total_seconds()))
