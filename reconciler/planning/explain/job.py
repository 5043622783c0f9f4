"""Why a job waits."""

from collections.abc import Iterator

from reconciler.model.explanation import Explanation, Fact
from reconciler.model.names import fold
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.placement.market import Market
from reconciler.planning.bidders.base import Bidder
from reconciler.planning.draft import Draft
from reconciler.planning.explain.obstacles import at_limits, obstacles
from reconciler.planning.explain.room import use_room
from reconciler.planning.stuck_jobs import cant_start, too_few
from reconciler.planning.words import must_start


def explain_job(job: Job, draft: Draft, plan: Plan) -> Explanation:
    facts: dict[str, Fact] = {
        "state": job.state,
        "group": job.group,
        "also_in": job.also_in,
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
    for each in plan.stuck:
        if each.subject == job.id and each.reason.startswith(cant_start(job)):
            return "is stuck", [each.reason.removeprefix(cant_start(job))]
    if market.cohorts[ticket] in market.hopeless:
        return "can't run on the nodes that it may have", [
            _hopeless(job, usable, draft.rules.groups[group].max, market),
            *_left_out(group, draft),
        ]
    facts |= {"place_in_line": ticket + 1, "jobs_in_line": len(market.cohorts)}
    standing = [f"It {must_start(due)}.", *(each.about_job(ticket) for each in bidders)]
    if all(bidder.counts_nodes for bidder in bidders):
        late = _deferrals([move for move in plan.deferred if _brings(move, group)])
        because = [*standing, *late, *at_limits(job, usable, market)]
        return f"waits its turn in {group}, which is to have {target}", because
    summary, because = _service(ticket, usable, market, bidders, plan)
    facts |= {"slots": market.asked[ticket], "slots_lacking": market.room.lacks[ticket]}
    return summary, [*standing, *because]


def _hopeless(job: Job, usable: int, most: int | None, market: Market) -> str:
    if not market.lifelines.hardware.holds(job, usable):
        return too_few(job, job.group, usable.bit_count())
    limits = market.too_wide_for(job, job.group) or [f"{job.group} has a max of {most}"]
    return f"It needs {counted(job.nodes, 'node')}, and {' and '.join(limits)}."


def _left_out(group: str, draft: Draft) -> Iterator[str]:
    """What is out of reach today may not be once these are back."""
    may_join = draft.rules.groups[group].nodes
    if away := [node.name for node in draft.census.uncounted if node.name in may_join]:
        yield f"That leaves out {counted(len(away), 'held or unknown node')}: {fold(away)}."


def _brings(move: Move, group: str) -> bool:
    return move.destination == group != move.source


def _deferrals(moves: list[Move]) -> list[str]:
    return [f"A move is deferred: {reason}." for reason in sorted({move.reason for move in moves})]


def _service(
    ticket: int, usable: int, market: Market, bidders: list[Bidder], plan: Plan
) -> tuple[str, list[str]]:
    job, room, board = market.work.pending[ticket], market.room, market.board
    use_room(market, job.group)
    coming = [
        board.nodes[node].name
        for node, why in board.why.items()
        if why.job is job and board.place[node] != board.nodes[node].group
    ]
    because = [f"{counted(len(coming), 'node')} for it: {fold(coming)}."] if coming else []
    wanted = set(coming)
    # A job also counts on nodes that move for a split, a bound or another job.
    counted_on = usable & ~market.unclaimed
    held_up = [
        move
        for move in plan.deferred
        if move.node in wanted or (_brings(move, job.group) and board.few([move.node]) & counted_on)
    ]
    because += _deferrals(held_up)
    if room.lacks[ticket]:
        most = market.within_reach(market.cohorts[ticket])
        if job.nodes > max(1, most):
            return "waits", [
                f"It spans {job.nodes} nodes and can get {most}, so it gathers none. Other groups "
                "keep the rest for a min, or for their own jobs.",
            ]
        found = market.asked[ticket] - room.lacks[ticket]
        summary = f"gets {found:,} of its {market.asked[ticket]:,} slots" if found else "waits"
        return summary, [*because, *obstacles(ticket, usable, market, bidders)]
    if held_up:
        late = {move.node for move in held_up}
        at_hand = usable & board.members[job.group] & ~board.few(late)
        is_sure = wanted & late or at_hand.bit_count() < job.nodes
        return f"{'waits' if is_sure else 'may have to wait'} for deferred moves", because
    groups = " or ".join(market.groups_of(job))
    because.append(f"The scheduler of {groups} decides when it starts.")
    return "gets its nodes" if coming else f"has room in {groups}, now or on its way", because
