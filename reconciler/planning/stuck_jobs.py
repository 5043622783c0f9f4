"""Waiting jobs that no run will find nodes for. Work that waits for a full fleet is not here."""

from collections.abc import Iterator, Mapping

from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.placement.listings import Listings
from reconciler.placement.market import Market
from reconciler.placement.masks import best, each, mask_of, union
from reconciler.planning.guards import lasting_bar

_Reasons = dict[int, str]
"""By cohort."""


def stuck_cohorts(market: Market, policy: Policy, served: set[str]) -> _Reasons:
    """Only demand promises a job nodes, so only jobs of the groups that it has `served` count."""
    reasons, short = {}, {}
    for cohort, job in market.examples.items():
        if served.isdisjoint(market.groups_of(job)):
            continue
        if idle := market.spurned.get(cohort):
            name = market.board.nodes[best(idle)].name
            reasons[cohort] = (
                f"It fits {name}, which is idle in {job.group}, and its scheduler still finds no "
                "room for it. It gets no more nodes."
            )
        elif all(causes := [_never(cohort, at, market, policy) for at in market.groups_of(job)]):
            reasons[cohort] = causes[0]
        elif job.nodes > 1 and cohort not in market.hopeless and _is_short(cohort, market):
            short[cohort] = job
    return reasons | _deadlocks(short, market, policy)


def _is_short(cohort: int, market: Market, listings: Listings | None = None) -> bool:
    job = market.examples[cohort]
    return all(market.reach(cohort, at, listings) < job.nodes for at in market.groups_of(job))


def _never(cohort: int, group: str, market: Market, policy: Policy) -> str:
    """Why the group could not run the job, even with every node idle and every hold lifted."""
    job, board, rules = market.examples[cohort], market.board, policy.groups[group]
    fitting = market.fitting[cohort] & board.eligible[group]
    barred = fitting & board.barred[group]
    if cohort not in market.hopeless:
        own = fitting & ~barred & board.members[group]
        if own.bit_count() >= job.nodes or (job.nodes == 1 and fitting != barred):
            return ""
    hardware = market.lifelines.hardware
    aside = hardware.nodes[len(board.nodes) :]
    away = mask_of(node.name in rules.nodes for node in aside) << len(board.nodes)
    away &= ~market.lifelines.listings.retiring
    unread = sum(
        hardware.nodes[n].state == "unknown" and not hardware.nodes[n].cpus for n in each(away)
    )
    layouts = hardware.layouts(job)
    usable = union(layout[0][0] for layout in layouts) & (board.eligible[group] | away)
    if rules.max is not None and rules.max < job.nodes:
        return f"It needs {counted(job.nodes, 'node')}, and {group} has a max of {rules.max}."
    if unread:
        return ""
    if not hardware.holds(job, usable):
        return too_few(job, group, usable.bit_count())
    bars = {n: reason for n in each(barred) if (reason := lasting_bar(board.nodes[n], group))}
    if not hardware.holds(job, usable & ~union(1 << node for node in bars)):
        return f"The nodes that it needs can't join {group}: {min(bars.values())}."
    if job.nodes == 1 or usable & away:
        return ""
    if limits := market.too_wide_for(job, group):
        return f"It needs {job.nodes} nodes, and {' and '.join(limits)}."
    own = usable & board.members[group]
    most = own.bit_count() + market.beyond_mins(usable & ~own)
    if most < job.nodes:
        return f"It spans {job.nodes} nodes and can get {most}: a min or a split keeps the rest."
    return ""


def cant_start(job: Job) -> str:
    return f"Job {job.id} of {job.group} can't start. "


def too_few(job: Job, group: str, usable: int) -> str:
    if 0 < usable < job.nodes:
        return f"It spans {job.nodes} nodes, and only {usable} that may join {group} fit it."
    if usable:
        return f"The nodes that may join {group} don't have the mix that it asks for."
    return f"No usable node that may join {group} has what it asks for."


def _deadlocks(short: Mapping[int, Job], market: Market, policy: Policy) -> _Reasons:
    """Those that stay `short` of nodes when every other job has run and let go of its own."""
    while short:
        listings = Listings(market.board, market.lifelines.hardware, policy.groups, short.values())
        still = {at: job for at, job in short.items() if _is_short(at, market, listings)}
        if len(still) == len(short):
            break
        short = still
    waiting = (
        [job for job, at in zip(market.work.pending, market.cohorts, strict=True) if at in short]
        if short
        else []
    )

    def rivals(job: Job) -> Iterator[str]:
        for other in waiting:
            kept = market.lifelines.hardware.fitting(other) & market.board.members[other.group]
            if other.group != job.group and kept & market.lifelines.hardware.fitting(job):
                yield (
                    f"It and job {other.id} of {other.group} each keep a node that the other needs."
                    " Neither starts until one is cancelled or moved to the other's partition."
                )

    return {at: reason for at, job in short.items() if (reason := next(rivals(job), ""))}
