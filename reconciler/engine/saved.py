"""A saved plan, checked against the cluster as it is now."""

from dataclasses import replace

from reconciler.documents.plans import SavedPlan
from reconciler.model.errors import RefusedError
from reconciler.model.fleet import Fleet
from reconciler.model.names import fold
from reconciler.model.plan import Move, Plan
from reconciler.model.policy import Policy
from reconciler.model.progress import with_steps
from reconciler.model.snapshot import SIDELINED, NodeState, Snapshot, satisfies
from reconciler.planner.guards import recheck
from reconciler.planner.state.nodes import is_busy


def resume(
    file: SavedPlan, inventory_digest: str, policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> Plan:
    """The saved moves that are still to be done. Queues may have moved on, but no planned node."""
    if file.policy_digest != policy.digest:
        raise _stale("the policy or one of its templates has changed")
    if file.inventory_digest != inventory_digest:
        raise _stale("the inventory has changed")
    saved = replace(file.plan, moves=tuple(_as_planned_now(m, fleet) for m in file.plan.moves))
    if any(m.cutoff and m.cutoff.at <= snapshot.time for m in (*saved.moves, *saved.repairs)):
        raise _stale("the schedule that it prepares for has opened or ended")
    nodes = {node.name: node for node in snapshot.nodes}
    changes: dict[str, list[str]] = {}
    for move in (*saved.moves, *saved.repairs):
        if change := _change(move, nodes.get(move.node)):
            changes.setdefault(change, []).append(move.node)
    if any(move.maintenance for move in saved.repairs):
        planned = {move.node for move in (*saved.moves, *saved.repairs)}
        # They would be out of service beside these, which `at_once` and `min` did not count on.
        for node in snapshot.nodes:
            if node.state == "draining" and node.to == node.group and node.name not in planned:
                changes.setdefault("is out of service too", []).append(node.name)
    if changes:
        raise _stale("; ".join(f"{fold(names)} {what}" for what, names in changes.items()))
    plan = replace(
        saved,
        time=snapshot.time,
        moves=_remaining(saved.moves, nodes),
        repairs=_remaining(saved.repairs, nodes),
        sidelined=tuple(node for node in snapshot.nodes if node.state in SIDELINED),
        stuck=tuple(dict.fromkeys((*saved.stuck, *snapshot.stuck))),
        problems=tuple(dict.fromkeys((*saved.problems, *snapshot.problems))),
    )
    return with_steps(recheck(plan, policy, fleet, snapshot), policy, snapshot)


def _as_planned_now(move: Move, fleet: Fleet) -> Move:
    """Release 0.1 saved a removal by hand as a retirement, which would override a hold."""
    by_hand = move.cause == "retire" and move.node in fleet and not fleet[move.node].retire
    return replace(move, cause="manual") if by_hand else move


def _stale(why: str) -> RefusedError:
    return RefusedError("stale_plan", f"The saved plan is stale: {why}. Make a new one.")


def _change(move: Move, node: NodeState | None) -> str:
    if node is None:
        return "left the fleet"
    if node.asleep:
        return ""
    takes_out = move.cause in ("retire", "manual") or not (move.source or move.destination)
    if takes_out and has_arrived(node, None):
        return ""
    if move.cause != "retire":
        if node.state == "held" and (move.cause != "prepare" or move.cutoff):
            return f"became held ({node.reason})"
        if node.removed and not takes_out:
            return "is being removed by hand"
        if move.cause == "manual" and not node.removed and node.state != "unknown":
            return "was added back by hand"
    if node.group not in (move.source, move.destination):
        return f"went to {node.group or 'spare'}"
    return ""


def _remaining(moves: tuple[Move, ...], nodes: dict[str, NodeState]) -> tuple[Move, ...]:
    return tuple(
        as_of_now(move, nodes[move.node])
        for move in moves
        if not (has_arrived(nodes[move.node], move.destination) or nodes[move.node].asleep)
        or (
            move.cause == "power_off"
            and nodes[move.node].idle_since
            and not nodes[move.node].barred
        )
        or (nodes[move.node].state == "off" and move.cause == "power_on")
        or (move.cause == "files" and nodes[move.node].stale)
        or (move.cause == "prepare" and not satisfies(nodes[move.node].cutoff, move.cutoff))
        or (move.maintenance and move.maintenance not in nodes[move.node].maintained)
    )


def has_arrived(node: NodeState, group: str | None) -> bool:
    if node.state == "off":
        return group is None
    at_rest = node.state not in ("draining", "unknown") and not (node.unsettled or node.also_in)
    return at_rest and node.group == group


def as_of_now(move: Move, node: NodeState) -> Move:
    return replace(move, busy=is_busy(node), started=node.state == "draining")
