"""How a group's target comes about."""

import re
from collections import Counter
from collections.abc import Iterator

from reconciler.model.explanation import Explanation
from reconciler.model.plan import Plan
from reconciler.model.policy import Pool
from reconciler.model.words import counted
from reconciler.planner.algorithms import all_pools
from reconciler.planner.explain.owners import about_group
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NodeSet, size
from reconciler.planner.words import spelled

_MOST_REASONS = 6


def explain_group(name: str, state: State, plan: Plan) -> Explanation:
    nodes, group, counts = state.nodes, state.policy.groups[name], plan.groups[name]
    seen = Counter(node.state for node in nodes.counted + nodes.uncounted if node.group == name)
    pools = [
        _from_pool(name, pool, division, state)
        for division in state.divisions
        for pool in division.pools
        if name in (*pool.groups, *pool.split)
    ] or ["It is in no pool, so only its min gives it nodes."]
    limits = limits_reached(state, name, nodes.eligible[name] | state.assignment.members[name])
    floors = (at for at in state.assignment.limits_of[name] if at.firm and at.gap(-1) < 0 < at.low)
    facts = {
        "driver": counts.driver,
        "current": counts.current,
        "target": counts.target,
        **{kind: seen[kind] for kind in ("idle", "busy", "draining", "held", "unknown")},
        "min": group.min,
        "max": group.max,
        "eligible": size(nodes.eligible[name]),
        "waiting_tasks": counts.waiting,
        "move_time_s": round(state.outlook(name).move_s),
        **{f"target_in_{region}": target for region, target in counts.regions.items()},
    }
    at_limits = (f"It is at a limit: {limit.reason}." for limit in (*floors, *limits))
    scale = [state.record.scales[name]] if group.scale else []
    if (headroom := state.record.headroom.get(name)) and not any(headroom in n for n in plan.notes):
        scale.append(headroom)
    because = tuple(
        dict.fromkeys((*scale, *pools, *about_group(name, state), *at_limits, *_moves(name, plan)))
    )
    return Explanation("group", name, headcount(name, plan), because, facts)


def headcount(name: str, plan: Plan) -> str:
    counts = plan.groups[name]
    return f"{name} has {counted(counts.current, 'node')}, and its target is {counts.target:,}."


def limits_reached(state: State, group: str, nodes: NodeSet) -> list[Limit]:
    """Those that have no room for one more of these nodes."""
    limits = (at for at in state.assignment.limits_of[group] if at.firm and at.nodes & nodes)
    return [limit for limit in limits if limit.gap(limit.weights[group]) * limit.weights[group] > 0]


def _from_pool(name: str, pool: Pool, division: Division, state: State) -> str:
    share, total = division.sizes[pool.name], counted(size(division.nodes), "usable node")
    head = f"Pool {pool.name} ({pool.algorithm}) has {share:,} of {total}"
    if name in pool.split:
        return f"{head}, and gives {name} {spelled(pool.split[name])}."
    if not pool.follows_demand:
        return f"{head}, and its split gives {name} none."
    if division.affordable is not None:
        head += f" (budgets afford {division.affordable:,} in all)"
    algorithm = next((one for one in all_pools(state) if one.pool is pool), None)
    return (
        f"{head}. {algorithm.about_group(name)}" if algorithm else f"{head}, but could not decide."
    )


def _moves(name: str, plan: Plan) -> Iterator[str]:
    for moves, verb in ((plan.moves, "Moving"), (plan.deferred, "Deferred")):
        routes: Counter[tuple[str, str]] = Counter()
        for move in moves:
            if move.source == name != move.destination:
                routes[f"to {move.destination or 'spare'}", move.reason] += 1
            elif move.destination == name != move.source:
                routes[f"from {move.source or 'spare'}", move.reason] += 1
        shown = routes.most_common(_MOST_REASONS)
        for (way, reason), nodes in shown:
            yield f"{verb} {way}: {counted(nodes, 'node')} ({reason})."
        if rest := routes.total() - sum(nodes for _, nodes in shown):
            yield f"{verb} for other reasons: {counted(rest, 'node')}."
    chosen = (each for each in plan.prepared if name in (each.source, each.destination))
    ways = Counter(("leave" if e.source == name else "join", e.reason) for e in chosen)
    for (way, reason), nodes in ways.most_common(_MOST_REASONS):
        yield f"Chosen to {way}: {counted(nodes, 'node')} ({reason})."
    for refusal in plan.refusals:
        if not refusal.groups or name in refusal.groups:
            yield f"Refused by {refusal.guard}: {refusal.message}"
    named = rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)"
    yield from (note for note in plan.notes if re.search(named, note))
    yield from (one.reason for one in plan.stuck if one.subject == name)
