"""The fewest moves that meet the quotas and bounds, with idle nodes before busy ones."""

from collections.abc import Sequence
from functools import cache
from math import inf

from reconciler.planner.passes.quotas.greedy import without_search
from reconciler.planner.passes.quotas.loan_costs import could_lend_fewer
from reconciler.planner.passes.quotas.movers import Movers
from reconciler.planner.passes.quotas.shortfalls import shortfalls
from reconciler.planner.rules.ownership import owner_of
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NONE, has, set_of, union


def meet_quotas(state: State) -> None:
    assignment, nodes = state.assignment, state.nodes
    misplaced = union(assignment.members[g] & ~may for g, may in nodes.eligible.items())
    misplaced &= ~nodes.absent
    overlent = could_lend_fewer(state)
    if misplaced or overlent or any(limit.gap() for limit in assignment.limits):
        movers = Movers(state, misplaced)
        places = None if overlent else without_search(movers)
        if places is None or (nodes.owned and set_of(places) & union(nodes.owned.values())):
            # Imported here, since few plans need the solver and it is slow to load.
            from reconciler.planner.passes.quotas.solver import Solver

            places, is_best = Solver(movers).solve()
            if not is_best:
                note = "This plan keeps every max and budget, but may not be the best that does."
                state.record.notes.append(note)
        reason = cache(_reason)
        reasons = {
            node: MoveReason("bound", _why_misplaced(state, node))
            if has(misplaced, node)
            else reason(
                group,
                tuple(assignment.effects(node, group)),
                goes_home=has(nodes.owned.get(group or "", NONE), node),
            )
            for node, group in places.items()
            if group != assignment.place[node]
        }
        for node, why in reasons.items():
            assignment.move(node, places[node], why)
    state.record.stuck += shortfalls(state)


def _why_misplaced(state: State, node: int) -> str:
    place, owner = state.assignment.place[node], owner_of(state, node)
    if owner and place and owner != place and not has(state.nodes.borrowable[place], node):
        return f"{owner} owns it, and doesn't lend it to {place}"
    return f"it may not be in {place}"


def _reason(
    destination: str | None, effects: Sequence[tuple[Limit, float]], *, goes_home: bool
) -> MoveReason:
    helped = [limit for limit, change in effects if limit.gap() * change < 0]
    if not helped:
        if goes_home:
            return MoveReason("split", f"{destination} owns it, and the split can do without it")
        if destination:
            return MoveReason("split", f"it stands in for a node that leaves {destination}")
        shared = [limit.reason for limit, _ in effects if limit.firm and limit.high < inf]
        return MoveReason("split", ": ".join(["it makes room for another node", *shared[:1]]))
    # A bound that asks for fewer moves than its group's split does can't be the reason for them.
    telling = [
        limit
        for limit in helped
        if all(abs(limit.gap()) >= abs(o.gap()) for o in helped if o.weights == limit.weights)
    ]
    limit = max(telling, key=lambda limit: (limit.firm, destination in limit.weights))
    return MoveReason("bound" if limit.firm else "split", limit.reason)
