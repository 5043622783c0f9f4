"""Why a node is where it is."""

from collections.abc import Iterator

from reconciler.model.explanation import Explanation
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import ABSENCE_GRACE_S, NodeState
from reconciler.model.words import counted
from reconciler.placement.board import Board
from reconciler.placement.census import SIDELINED
from reconciler.placement.market import Market
from reconciler.planning.draft import Draft
from reconciler.planning.explain.limits import reached
from reconciler.planning.words import place, span

_MOST_JOBS = 10


def explain_node(name: str, draft: Draft, plan: Plan) -> Explanation:
    census = draft.census
    [node] = [n for n in (*census.counted, *census.uncounted, *census.retiring) if n.name == name]
    summary, because = _verdict(node, draft, plan)
    bars = [f"It can't go to {bar.group or 'spare'} now: {bar.reason}." for bar in node.barred]
    if (number := draft.board.numbers.get(name)) is not None:
        bars += [
            f"It can't go to {group or 'spare'} now: {clash}."
            for group in draft.board.members
            if group != node.group and (clash := draft.reservations.clash(number, group))
        ]
    stuck = [f"Stuck: {each.reason.rstrip('.')}." for each in plan.stuck if each.subject == name]
    jobs = () if name in draft.work.guessed else draft.work.tenants.get(name, ())
    rules = draft.rules
    facts = {
        "state": node.state,
        "group": node.group,
        "since": node.since.isoformat() if node.since else None,
        "cpus": node.cpus,
        "memory_mib": node.memory_mib,
        "gpus": node.gpus,
        "features": node.features,
        "region": next((each.name for each in rules.regions.values() if name in each.nodes), None),
        "may_join": tuple(each.name for each in rules.groups.values() if name in each.nodes),
        "pools": tuple(each.name for each in rules.pools.values() if name in each.nodes),
        "running": tuple(job.id for job, _ in jobs[:_MOST_JOBS]),
    }
    return Explanation("node", name, summary, (*because, *bars, *stuck), facts)


def _verdict(node: NodeState, draft: Draft, plan: Plan) -> tuple[str, list[str]]:
    name, here = node.name, place(node.group)
    for move in plan.moves:
        if move.node == name:
            return f"{name} moves {_route(move)}.", [f"{move.reason}.", _manner(move)]
    for move in plan.deferred:
        if move.node == name:
            what = "be mended" if move.source == move.destination else f"move {_route(move)}"
            return f"{name} should {what}, but that is deferred.", [f"{move.reason}."]
    for move in plan.repairs:
        if move.node == name:
            return f"{name} stays {here}, and is mended.", [f"{move.reason}."]
    if node.state in SIDELINED:
        # An unknown node with no group on record may be at work anywhere.
        fate = f"stays {here}" if node.group or node.state == "held" else "is not moved"
        return f"{name} is {node.state}, so it {fate}.", list(_aside(node, draft))
    if node in draft.census.retiring:
        return f"{name} is {'retired' if draft.fleet[name].retire else 'removed'}.", [
            "It joins no group, and counts toward no share."
        ]
    return f"{name} stays {here}.", list(_staying(node, draft, plan))


def _route(move: Move) -> str:
    return f"from {move.source or 'spare'} to {move.destination or 'spare'}"


def _manner(move: Move) -> str:
    if not move.busy:
        return "No work runs on it, so it goes at once."
    if move.evict:
        return "Its running work is requeued."
    if move.drains:
        return "It is drained first, and goes once its work has ended."
    return "It needs no drain: its work runs on."


def _aside(node: NodeState, draft: Draft) -> Iterator[str]:
    if node.reason:
        yield f"{node.reason}."
    if node not in draft.census.counted:
        charged = ", but against max, budgets and licences" if node.group else ""
        yield f"It counts toward no share or target{charged}."
    elif node.absent_since:
        away = (draft.snapshot.time - node.absent_since).total_seconds()
        yield f"It has been away for {span(away)}, and keeps its place for {span(ABSENCE_GRACE_S)}."
    else:
        yield "It keeps its place while its group can't be read."


def _staying(node: NodeState, draft: Draft, plan: Plan) -> Iterator[str]:
    board, group = draft.board, node.group
    number = board.numbers[node.name]
    if group:
        counts = plan.groups[group]
        yield f"{group} has {counted(counts.current, 'node')}, and its target is {counts.target:,}."
        if counts.target < counts.current:
            yield f"Other nodes leave first, by {draft.rules.placement.algorithm}."
        if limit := board.obstacle(number, None):
            yield f"{group} can't do without it: {limit.why.reason}."
        if draft.lifelines.is_last(number, group):
            job = draft.lifelines.dependant(number, group)
            yield f"Job {job.id} fits on no other node of {group}."
        elif needed := draft.lifelines.stranded(number, None):
            yield f"It can go to no other partition: {needed}."
    elif not any(nodes >> number & 1 for nodes in board.eligible.values()):
        yield "No group's `nodes` and `regions` let it in."
    else:
        yield from _kept_out(number, board)
    pools = [pool for pool in draft.rules.pools.values() if node.name in pool.nodes]
    if not pools:
        yield "It is in no pool, so only a min or a max can move it."
    elif draft.demand and any(pool.algorithm != "static" for pool in pools):
        if group in draft.demand.undecided:
            yield "Its pool could not decide, so demand moves nothing."
        else:
            yield _demand(node, number, draft.demand.scene.market, draft.rules.guards.min_stay or 0)
    elif not group:
        yield "No split that it could fill has room for it."


def _kept_out(number: int, board: Board) -> Iterator[str]:
    closed: dict[str, list[str]] = {}
    for group, nodes in board.eligible.items():
        if limit := next(reached(board, group, nodes & 1 << number, 1), None):
            closed.setdefault(limit.why.reason, []).append(group)
    for reason, groups in closed.items():
        yield f"It can't join {' or '.join(groups)}: {reason}."


def _demand(node: NodeState, number: int, market: Market, min_stay: float) -> str:
    now = market.work.now
    if node.group and not market.unclaimed >> number & 1:
        return f"The work of {node.group} counts on it."
    if market.settling >> number & 1:
        if node.lease and node.lease.until > now:
            left = (node.lease.until - now).total_seconds()
            return f"It is leased to {node.lease.user or 'a user'} for another {span(left)}."
        ago = max(0, (now - (node.since or now)).total_seconds())
        return f"It arrived {span(ago)} ago, and min_stay is {span(min_stay)}."
    if market.assembled >> number & 1:
        return f"A wide job of {node.group} can start on it and on nodes that have just arrived."
    if not market.board.busy >> number & 1:
        return "No waiting job could get it, and a node that nobody needs stays where it is."
    loads = [
        market.load(job.group, market.fitting[cohort])
        for cohort, job in market.examples.items()
        if job.group != node.group
        and cohort not in market.hopeless
        and (market.fitting[cohort] & market.board.eligible[job.group]) >> number & 1
    ]
    if not loads:
        return "It is busy, and no job that waits in another group could use it."
    return (
        f"It is busy. Demand drains only above {market.preempt_above:.0%} load (the jobs that "
        f"could use it see {max(loads):.0%}), and only for work with a better claim than its own."
    )
