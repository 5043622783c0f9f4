"""Rolling maintenance: which of the nodes that stay in their group are taken out for it now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

from reconciler.model.plan import Move
from reconciler.model.policy import Bound, Maintenance
from reconciler.model.snapshot import OPTED_OUT, SIDELINED, NodeState, Stuck
from reconciler.planner.rules.bars import any_bar, lasting_bar
from reconciler.planner.rules.drain_timeout import with_timeout
from reconciler.planner.rules.services import never_emptied
from reconciler.planner.rules.steps import at_steps, stopped_by_failures
from reconciler.planner.state import State
from reconciler.planner.state.nodes import conflict_of, is_busy
from reconciler.planner.state.nodeset import each, has, size
from reconciler.planner.state.services import services
from reconciler.planner.words import duration


@dataclass(slots=True)
class _Minimum:
    bound: Bound
    spare: int
    """How many more of its members may be out of service."""
    is_tight: bool
    """It would have none to spare even with all of them in service."""

    def __str__(self) -> str:
        return f"its min of {self.bound.min}{self.bound.where}"


def maintain(state: State) -> None:
    _go_on_with_steps(state)
    if not state.policy.maintenance:
        return
    minimums, seen = _minimums(state), set[str]()
    begun = (node for node in state.nodes.states if node.maintenance)
    under_way = [node for node in begun if not (node.quarantined or _is_away(node))]
    in_flight = state.policy.guards.in_flight
    limit = None if in_flight is None else in_flight.at_least_one(len(state.fleet))
    out, leaving = len(under_way), _drained_for_moves(state)
    for work in state.policy.maintenance:
        at_once = work.at_once.at_least_one(len(work.nodes))
        room = at_once - sum(node.maintenance == work.name for node in under_way)
        for node in _in_turn(state, work, seen):
            move = _move(node, work, state)
            own = [one for one in minimums.get(node.group, ()) if node.name in one.bound.nodes]
            short = next((one for one in own if one.spare < 1), None)
            if tight := next((one for one in own if one.is_tight), None):
                why = f"{node.group} has no more than {tight}"
                state.record.stuck.append(Stuck(node.name, f"can't have {work.name}: {why}"))
            elif bar := lasting_bar(node, node.group):
                state.record.stuck.append(Stuck(node.name, f"can't have {work.name}: {bar}"))
            elif (serves := never_emptied(state, node.name)) and not _is_rolling(node, state):
                state.record.stuck.append(Stuck(node.name, f"can't have {work.name}: {serves}"))
            elif obstacle := serves or _obstacle(node, work, state):
                _postpone(move, obstacle, state)
            elif room < 1:
                _postpone(move, f"at_once is {at_once:,}", state)
            elif limit is not None and out + (leaving if move.busy else 0) >= limit:
                _postpone(move, f"in_flight is {limit:,}", state)
            elif short:
                _postpone(move, f"{node.group} keeps {short}", state)
            else:
                timed = with_timeout(move, node, state.policy, state.snapshot.time)
                state.record.repairs[node.name] = timed
                room, out = room - 1, out + 1
                for one in own:
                    one.spare -= 1
        _note_sidelined(state, work)


def _go_on_with_steps(state: State) -> None:
    for number in each(at_steps(state) & ~state.nodes.absent):
        node = state.nodes.counted[number]
        assert node.progress
        has_more = node.state == "draining" or not (node.progress.finished or node.group)
        if has_more and state.assignment.place[number] == node.group and not conflict_of(node):
            work = node.maintenance
            state.record.repairs[node.name] = Move(
                node.name,
                node.group,
                node.group,
                "maintenance" if work else "steps",
                f"{f'{work} is' if work else 'its steps are'} under way",
                drains=True,
                started=True,
                maintenance=work,
            )


def _drained_for_moves(state: State) -> int:
    """They have the first claim on `in_flight`, since work may be waiting for them."""
    nodes, place, exclusive = state.nodes.counted, state.assignment.place, state.snapshot.exclusive
    busy = state.nodes.busy | services(state).movable
    ways = ((nodes[number].group, place[number]) for number in each(busy))
    return sum(a != b and not state.policy.hands_over(a, b, exclusive) for a, b in ways)


def _minimums(state: State) -> dict[str | None, list[_Minimum]]:
    """A node that is still to arrive doesn't count, since its move may be deferred."""
    nodes, found = state.nodes, dict[str | None, list[_Minimum]]()
    for name, group in state.policy.groups.items():
        members = state.assignment.members[name]
        serving = members & nodes.origin[name] & ~nodes.absent & ~at_steps(state)
        for bound in (Bound("all", group.nodes, group.min), *group.bounds):
            if bound.min:
                among = nodes.among(bound.nodes)
                spare, is_tight = size(serving & among) - bound.min, size(members & among)
                found.setdefault(name, []).append(_Minimum(bound, spare, is_tight <= bound.min))
    return found


def _in_turn(state: State, work: Maintenance, seen: set[str]) -> Iterator[NodeState]:
    """Idle nodes first, then those that are draining already, then those that are free soonest.

    A node has one maintenance at a time, in the policy's order.
    """
    nodes, due = state.nodes, []
    for number in each(nodes.among(work.nodes) & ~nodes.absent & ~at_steps(state)):
        node = nodes.counted[number]
        stays = state.assignment.place[number] == node.group and not conflict_of(node)
        if stays and work.name not in node.maintained and node.name not in seen:
            due.append(node)

    def rank(node: NodeState) -> tuple[bool, bool, float, str]:
        busy = is_busy(node)
        free_in = state.jobs.free_in(node.name) if busy else 0
        return busy, node.state != "draining", free_in, node.name

    for node in sorted(due, key=rank):
        seen.add(node.name)
        if node.unchecked:
            state.record.stuck.append(Stuck(node.name, node.unchecked))
        else:
            yield node


def _is_rolling(node: NodeState, state: State) -> bool:
    """Another member is out or about to be, and comes back with room for this one's services."""
    group, nodes = state.policy.groups[node.group or ""], state.nodes
    out = at_steps(state) | nodes.draining | nodes.named(state.record.repairs)
    return group.driver.consolidates and bool(
        nodes.origin[group.name] & (out | services(state).movable)
    )


def _obstacle(node: NodeState, work: Maintenance, state: State) -> str:
    if state.only is not None and node.name not in state.only:
        return "outside --limit"
    if booked := node.reservation:
        longest_s = sum(step.timeout_s for step in work.steps)
        if (booked.start - state.snapshot.time).total_seconds() < longest_s:
            return f"its steps might not end before reservation {booked.name}"
    setback = any_bar(node, node.group) or ""
    return stopped_by_failures(state) or state.fleet[node.name].may_be_held or setback


def _move(node: NodeState, work: Maintenance, state: State) -> Move:
    busy, free_in = is_busy(node), state.jobs.free_in(node.name)
    is_awaited = busy and not (node.group and state.policy.groups[node.group].stops_at_once)
    ends = f"; its work ends within {duration(free_in)}" if is_awaited and 0 < free_in < inf else ""
    return Move(
        node.name,
        node.group,
        node.group,
        "maintenance",
        f"{work.name} is due{ends}",
        busy=busy,
        drains=True,
        started=node.state == "draining",
        consolidates=has(services(state).movable, state.nodes.numbers[node.name]),
        maintenance=work.name,
    )


def _postpone(move: Move, reason: str, state: State) -> None:
    state.record.postponed.append(replace(move, reason=f"{move.maintenance}: {reason}"))


def _is_away(node: NodeState) -> bool:
    """A desk that sleeps, or that its user has taken back, returns with no administrator's help."""
    return node.asleep or node.reason == OPTED_OUT


def _note_sidelined(state: State, work: Maintenance) -> None:
    """A hold lasts until a person lifts it. A node that doesn't answer may come back by itself."""
    for node in state.nodes.states:
        due = node.name in work.nodes and work.name not in node.maintained
        if not due or node.state not in SIDELINED or state.fleet[node.name].retire:
            continue
        why = f"it is {node.state} ({node.reason})"
        if _is_away(node) and not node.quarantined:
            _postpone(_move(node, work, state), node.reason, state)
        elif node.absent_since and not node.quarantined:
            _postpone(_move(node, work, state), why, state)
        else:
            state.record.stuck.append(Stuck(node.name, f"can't have {work.name}: {why}"))
