"""Why a job waits."""

from collections.abc import Iterator
from math import inf

from reconciler.model.explanation import Explanation, Fact
from reconciler.model.names import fold
from reconciler.model.plan import Plan
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.placement.market import Market
from reconciler.placement.masks import best, union
from reconciler.planning.bidders.base import Bidder
from reconciler.planning.draft import Draft
from reconciler.planning.words import must_start


def explain_job(job: Job, draft: Draft, plan: Plan) -> Explanation:
    facts: dict[str, Fact] = {
        "state": job.state,
        "group": job.group,
        "user": job.user or None,
        "tasks": job.count,
        "nodes_per_task": job.nodes,
        "cpus": job.cpus,
        "memory_mib": job.memory_mib or None,
        "gpus": job.gpus or None,
        "features": job.features,
        "licenses": job.licenses,
        "scheduler_says": job.reason or None,
    }
    summary, because = _verdict(job, draft, plan, facts)
    return Explanation("job", job.id, f"Job {job.id} {summary}.", tuple(because), facts)


def _verdict(job: Job, draft: Draft, plan: Plan, facts: dict[str, Fact]) -> tuple[str, list[str]]:
    group = job.group
    if job.state == "running":
        return f"is running {f'on {fold(job.runs_on)}' if job.runs_on else f'in {group}'}", []
    if group not in plan.groups:
        return "is left out", [f"The policy has no group {group}."]
    if job.state == "blocked":
        return "pulls no node", ["It waits for something that more nodes would not bring."]
    due = draft.urgency.due(job)
    usable = draft.lifelines.hardware.fitting(job) & draft.board.eligible[group]
    facts |= {"latest_start_s": round(due), "nodes_that_fit": usable.bit_count()}
    demand, target = draft.demand, counted(plan.groups[group].target, "node")
    if demand and group in demand.undecided:
        return "waits", ["Its pool could not decide, so demand moves nothing."]
    bidders = [each for each in demand.bidders if group in each.pool.groups] if demand else []
    if not demand or not bidders:
        return "pulls no node", [
            f"No demand-driven pool serves {group}, which is to have {target}."
        ]
    market = demand.scene.market
    ticket = next(ticket for ticket, each in enumerate(market.work.pending) if each is job)
    if market.cohorts[ticket] in market.hopeless:
        return "can never run", [
            _hopeless(job, usable.bit_count(), draft.rules.groups[group].max, market)
        ]
    facts |= {"place_in_line": ticket + 1, "jobs_in_line": len(market.cohorts)}
    standing = [f"It {must_start(due)}.", *(each.about_job(ticket) for each in bidders)]
    if all(bidder.counts_nodes for bidder in bidders):
        return f"waits its turn in {group}, which is to have {target}", standing
    summary, because = _service(ticket, usable, market, bidders, plan)
    facts |= {"slots": market.asked[ticket], "slots_lacking": market.room.lacks[ticket]}
    return summary, [*standing, *because]


def _hopeless(job: Job, usable: int, most: int | None, market: Market) -> str:
    if not usable:
        return f"No usable node that may join {job.group} has what it asks for."
    if usable < job.nodes:
        return f"It spans {job.nodes} nodes, and only {usable} that may join {job.group} fit it."
    limits = market.too_wide_for(job, job.group) or [f"{job.group} has a max of {most}"]
    return f"It needs {counted(job.nodes, 'node')}, and {' and '.join(limits)}."


def _service(
    ticket: int, usable: int, market: Market, bidders: list[Bidder], plan: Plan
) -> tuple[str, list[str]]:
    job, room, board = market.work.pending[ticket], market.room, market.board
    if room.lacks[ticket]:
        # The planner stops packing once no node can move, so there may be room that it never used.
        room.pack(ticket, job.group, usable, inf)
    coming = [board.nodes[node].name for node, why in board.why.items() if why.job is job]
    because = [f"{counted(len(coming), 'node')} for it: {fold(coming)}."] if coming else []
    wanted = set(coming)
    held_up = {move.reason for move in plan.deferred if move.node in wanted}
    because += [f"A move is deferred: {reason}." for reason in sorted(held_up)]
    if room.lacks[ticket]:
        found = market.asked[ticket] - room.lacks[ticket]
        summary = f"gets {found:,} of its {market.asked[ticket]:,} slots" if found else "waits"
        most = market.within_reach(market.cohorts[ticket])
        if job.nodes > max(1, most):
            return summary, [
                f"It spans {job.nodes} nodes and can get {most}, so it gathers none. Other groups "
                "keep the rest for a min, or as the last node that a waiting job fits on.",
                *_deadlocks(job, market),
            ]
        return summary, [*because, *_obstacles(job, usable, market, bidders)]
    if held_up:
        return "waits for deferred moves", because
    because.append(f"The scheduler of {job.group} decides when it starts.")
    return "gets its nodes" if coming else f"has room in {job.group}, now or on its way", because


def _deadlocks(job: Job, market: Market) -> Iterator[str]:
    """Jobs in two Slurm groups that each keep a node which the other needs."""
    members, lifelines = market.board.members, market.lifelines

    def keeps_from(keeper: Job, needy: Job) -> bool:
        fitting = lifelines.hardware.fitting
        usable = fitting(needy) & market.board.eligible[needy.group]
        kept = fitting(keeper) & members[keeper.group]
        return (
            keeper.group in lifelines.brittle
            and usable.bit_count() == needy.nodes
            and kept != 0
            and not kept & ~usable
        )

    for other in market.examples.values():
        if other.group != job.group and keeps_from(other, job) and keeps_from(job, other):
            yield (
                f"It and job {other.id} of {other.group} each keep a node that the other needs. "
                "Neither starts until one is cancelled or moved to the other's partition."
            )
            return


def _obstacles(job: Job, usable: int, market: Market, bidders: list[Bidder]) -> Iterator[str]:
    board, group = market.board, job.group
    for name in job.licenses:
        if market.room.seats.get(name, 1) <= 0:
            yield f"Licence {name} has no free seat."
            return
    idle, busy = usable & market.empty, usable & board.busy
    yield f"It could use {counted(usable.bit_count(), 'node')}."
    if busy:
        yield f"Busy: {busy.bit_count():,}."
    if claimed := (idle & ~market.unclaimed).bit_count():
        yield f"Idle, and given to it or to work whose turn comes first: {claimed:,}."
    yield from _kept_idle(job, idle & market.unclaimed, market, bidders)
    if not busy & ~board.members[group]:
        return
    load = market.load(group, market.lifelines.hardware.fitting(job))
    if load <= market.preempt_above:
        threshold = market.preempt_above
        yield f"No busy node is drained at {load:.0%} load: that takes over {threshold:.0%}."
    elif limit := board.obstacle(best(busy & ~board.members[group]), group):
        yield f"No more busy nodes are drained for it: {limit.why.reason}."
    else:
        yield (
            f"The load is {load:.0%}, but no other busy node yields to it. Their work is due as "
            "soon, within its user's fair share, leased or newly arrived."
        )
        if job.nodes > 1:
            yield "Until it is short of time, a wide job drains only work that is far less urgent."


def _kept_idle(job: Job, idle: int, market: Market, bidders: list[Bidder]) -> Iterator[str]:
    board, group = market.board, job.group
    kept = {
        "in other pools": ~union(bidder.account.scope for bidder in bidders),
        f"barred from {group}": board.barred[group],
        "within min_stay or a lease": market.settling,
        "about to start a wide job": market.assembled,
        "needed for a split or a bound": market.declared,
        "in a group whose queue is unknown": ~market.loose,
    }
    for reason, nodes in kept.items():
        if idle & nodes:
            yield f"Idle, but {reason}: {(idle & nodes).bit_count():,}."
        idle &= ~nodes
    while idle:
        node = best(idle)
        source = board.place[node]
        if source != group and (limit := board.obstacle(node, group)):
            reason, nodes = limit.why.reason, idle & limit.nodes & board.members[source]
        elif source != group and market.lifelines.is_last(node, source):
            reason, nodes = f"a job of {source} fits on no other", 1 << node
        elif job.nodes > 1:
            reason, nodes = "too few to start it, or beyond its pools' share", idle
        else:
            reason, nodes = "its pools have used their share and can borrow no more", idle
        yield f"Idle, but {reason}: {nodes.bit_count():,}."
        idle &= ~nodes
