"""`reconcile undo`: a plan that puts the nodes of an earlier run back where they were."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from reconciler.documents.journal import Entry
from reconciler.documents.state import parse_state
from reconciler.engine.cluster import Cluster, require_store
from reconciler.engine.guarded import guarded
from reconciler.engine.manual import ByHand
from reconciler.engine.run import Request
from reconciler.engine.runs_to_undo import Moves, find
from reconciler.engine.saved import as_of_now, has_arrived
from reconciler.engine.store import STATE, Store
from reconciler.model.names import fold
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.model.words import counted, utc
from reconciler.planner.plan import plan as plan_by_policy
from reconciler.planner.rules.drain_timeout import with_timeout
from reconciler.planner.state.schedules import policy_at


def undo_request(cluster: Cluster, run: str | None, allow: Collection[str]) -> Request:
    store = require_store(cluster)
    entry, made = find(store, run)
    if removed := _still_removed(store, made):
        return Request(ByHand(removed, None), allow=allow, undoes=entry.began.run)
    return Request(partial(_plan, cluster, entry, made), allow=allow, undoes=entry.began.run)


def _still_removed(store: Store, made: Moves) -> list[str]:
    """If the run was a `node remove`, those of its nodes that nobody has removed again."""
    if any(intent.cause != "manual" or intent.destination for intent in made.values()):
        return []
    nodes = parse_state(store.read([STATE])[0], store.where(STATE)).nodes
    reasons = {name: each.removal.reason for name, each in nodes.items() if each.removal}
    names = [name for name, intent in made.items() if reasons.get(name) == intent.reason]
    return names if len(names) == len(made.keys() & reasons.keys()) else []


def _plan(cluster: Cluster, entry: Entry, made: Moves, snapshot: Snapshot) -> Plan:
    policy, began = policy_at(cluster.policy, snapshot.time), entry.began
    nodes = {node.name: node for node in snapshot.nodes if node.name in made}
    known = {None, *policy.groups}

    def way_back(node: NodeState) -> Move:
        source, home, why = node.group, made[node.name].source, f"undo {began.run}"
        if source == home:
            cancel = Move(node.name, home, home, "cancel", why)
            return replace(as_of_now(cancel, node), started=False)
        exclusive = snapshot.exclusive_for(node, home)
        hands_over = home in known and policy.hands_over(source, home, exclusive)
        drains = (source is not None or node.state == "busy") and not hands_over
        move = as_of_now(Move(node.name, source, home, "undo", why, drains=drains), node)
        return with_timeout(move, node, policy, snapshot.time)

    def obstacle(move: Move) -> str:
        node, home = nodes[move.node], move.destination
        if home not in known:
            return f"the policy no longer has {home}"
        if home and node.name not in policy.groups[home].nodes:
            return f"the policy doesn't let it join {home}"
        if node.removed:
            return node.reason
        ends = (home, made[node.name].destination)
        if node.group not in ends or (node.state == "draining" and node.to not in ends):
            elsewhere = node.to if node.state == "draining" else node.group
            return f"a later change has sent it to {elsewhere or 'spare'}"
        return ""

    away = (node for node in nodes.values() if not has_arrived(node, made[node.name].source))
    moves = list(map(way_back, away))
    plan = guarded(moves, cluster, snapshot, obstacle)
    run = f"the run {began.run}, by {began.origin.actor} at {utc(began.time, snapshot.time)}"
    notes = [f"This undoes {run}." if moves else f"Nothing is left to undo of {run}."]
    if gone := made.keys() - nodes.keys():
        notes.append(f"The fleet no longer has {fold(gone)}.")
    notes += () if plan.refusals else _redone(cluster, snapshot, plan, made)
    return replace(plan, notes=(*notes, *plan.notes))


def _redone(cluster: Cluster, snapshot: Snapshot, plan: Plan, made: Moves) -> Iterator[str]:
    """What the policy makes of the fleet once the undo is over."""
    going = {move.node: move for move in (*plan.moves, *plan.repairs)}
    emptied = {move.node for move in plan.moves if move.drains}
    stopped = {move.node for move in plan.moves if cluster.policy.stops_work(move)}
    requeued = (
        replace(job, state="pending", started=None, runs_on=())
        for job in snapshot.jobs
        if not stopped.isdisjoint(job.runs_on)
    )

    def back(node: NodeState, move: Move) -> NodeState:
        rested = replace(node, to=None, empty=False, since=None, lease=None, listed_in=())
        is_busy = move.busy and not move.drains
        return replace(rested, state="busy" if is_busy else "idle", group=move.destination)

    after = replace(
        snapshot,
        nodes=tuple(back(n, going[n.name]) if n.name in going else n for n in snapshot.nodes),
        jobs=(*(job for job in snapshot.jobs if emptied.isdisjoint(job.runs_on)), *requeued),
    )
    then = plan_by_policy(cluster.policy, cluster.fleet, after)
    routes = {(intent.source, intent.destination) for intent in made.values()}
    again = [move for move in then.moves if (move.source, move.destination) in routes]
    if again:
        first = again[0]
        yield (
            f"The policy would redo this at the next run, with {counted(len(again), 'move')} such "
            f"as {first.node} to {first.destination or 'spare'} ({first.reason}). Revert the "
            "policy, or follow the undo with `reconcile freeze`."
        )
    elif cancelled := _cancelled(cluster, snapshot, plan):
        yield (
            f"The policy would cancel the drain of {fold(cancelled)} at the next run. Give the "
            "undo a --wait that outlasts the work."
        )


def _cancelled(cluster: Cluster, snapshot: Snapshot, plan: Plan) -> list[str]:
    """The nodes that the undo leaves draining, and that the policy would put back to work."""
    awaited = (move for move in plan.moves if not cluster.policy.stops_work(move))
    waiting = {move.node: move.destination for move in awaited if move.busy and move.drains}
    if not waiting:
        return []
    nodes = tuple(
        replace(node, state="draining", to=waiting[node.name]) if node.name in waiting else node
        for node in snapshot.nodes
    )
    then = plan_by_policy(cluster.policy, cluster.fleet, replace(snapshot, nodes=nodes))
    return [move.node for move in then.repairs if move.cause == "cancel" and move.node in waiting]
