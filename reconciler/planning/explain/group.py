"""How a group's target comes about."""

import re
from collections import Counter
from collections.abc import Iterator

from reconciler.model.explanation import Explanation
from reconciler.model.plan import Plan
from reconciler.model.policy import Pool
from reconciler.model.words import counted
from reconciler.placement.bounds import affordable
from reconciler.planning.draft import Draft
from reconciler.planning.explain.limits import reached
from reconciler.planning.explain.room import use_room
from reconciler.planning.quotas import NodeSet
from reconciler.planning.words import spelled

_MOST_REASONS = 6


def explain_group(name: str, draft: Draft, plan: Plan) -> Explanation:
    board, group, counts = draft.board, draft.rules.groups[name], plan.groups[name]
    states = Counter(
        node.state for node in (*board.nodes, *draft.census.uncounted) if node.group == name
    )
    because = [
        *(
            _from_pool(name, pool, each, draft)
            for each in draft.sets
            for pool in each.division.pools
            if name in (*pool.groups, *pool.split)
        ),
    ] or ["It is in no pool, so only its min gives it nodes."]
    facts = {
        "driver": counts.driver,
        "current": counts.current,
        "target": counts.target,
        **{state: states[state] for state in ("idle", "busy", "draining", "held", "unknown")},
        "min": group.min,
        "max": group.max,
        "eligible": board.eligible[name].bit_count(),
        "waiting_tasks": counts.waiting,
        **{f"target_in_{region}": target for region, target in counts.regions.items()},
    }
    summary = f"{name} has {counted(counts.current, 'node')}, and its target is {counts.target:,}."
    return Explanation(
        "group", name, summary, (*because, *_limits(name, draft), *_moves(name, plan)), facts
    )


def _from_pool(name: str, pool: Pool, nodeset: NodeSet, draft: Draft) -> str:
    size, total = nodeset.division.sizes[pool.name], nodeset.quotas.nodes.bit_count()
    head = f"Pool {pool.name} ({pool.algorithm}) has {size:,} of {counted(total, 'usable node')}"
    if name in pool.split:
        return f"{head}, and gives {name} {spelled(pool.split[name])}."
    if pool.algorithm == "static":
        return f"{head}, and its split gives {name} none."
    groups = {group for each in nodeset.division.pools for group in (*each.groups, *each.split)}
    if (most := affordable(draft.board, groups, nodeset.quotas.nodes)) < total:
        head += f" (budgets afford {most:,} in all)"
    if not draft.demand or not (bidder := draft.demand.bidder_of(pool)):
        return f"{head}, but could not decide."
    if not bidder.counts_nodes:
        use_room(draft.demand.scene.market, name)
    return f"{head}. {bidder.about_group(name)}"


def _limits(name: str, draft: Draft) -> Iterator[str]:
    board = draft.board
    nodes = board.eligible[name] | board.members[name]
    for limit in (*reached(board, name, board.all, -1), *reached(board, name, nodes, 1)):
        yield f"It is at a limit: {limit.why.reason}."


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
    for refusal in plan.refusals:
        if not refusal.groups or name in refusal.groups:
            yield f"Refused by {refusal.guard}: {refusal.message}"
    named = rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)"
    yield from (note for note in plan.notes if re.search(named, note))
    yield from (each.reason for each in plan.stuck if each.subject == name)
