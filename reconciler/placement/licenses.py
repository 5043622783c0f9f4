"""Seats of the policy's licences. Each node that works on a job takes one of each that it names."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job, LicenseUse, NodeState, Snapshot
from reconciler.model.words import counted
from reconciler.placement.board import Board, Limit, Why
from reconciler.placement.masks import union
from reconciler.placement.work import Work


class Licenses:
    def __init__(
        self,
        seats: Mapping[str, int],
        uses: Sequence[LicenseUse],
        work: Work,
        uncounted: Sequence[NodeState],
    ) -> None:
        self._total = seats
        self._work = work
        self._jobs = work.as_given + work.running if seats else []
        self.elsewhere = dict.fromkeys(seats, 0)
        """Seats taken outside the fleet, or by held and unknown nodes."""
        for use in uses:
            if use.name in seats:
                self.elsewhere[use.name] = max(self.elsewhere[use.name], use.elsewhere)
        # What a node that we can't see is doing is unknown, so it holds whatever its group uses.
        held = Counter(node.group for node in uncounted)
        for group, name in {(job.group, name) for job in self._jobs for name in job.licenses}:
            if name in seats:
                self.elsewhere[name] += held[group]

    def for_fleet(self) -> dict[str, int]:
        """The seats that working nodes may take, those that they have now included."""
        return {name: max(0, self._total[name] - used) for name, used in self.elsewhere.items()}

    def limits(self, board: Board, pools: Iterable[Pool]) -> Iterator[Limit]:
        """For algorithms that look at no job: a group whose every job needs a licence doesn't grow
        past its seats. It isn't shrunk for that, since its next job may need none.
        """
        common: dict[str, set[str]] = {}
        for job in self._jobs:
            if job.group in board.eligible:
                _narrow(common, job)
        blind = {g for pool in pools for g in (pool.groups if pool.plugin else pool.split)}
        holders = holders_of(self._total, board, self._work)
        for name, seats in sorted(self.for_fleet().items()):
            if weights := {group: 1 for group in sorted(common) if name in common[group]}:
                if not blind.isdisjoint(weights):
                    # The other algorithms count these themselves, and may take them over.
                    others = holders[name] & ~union(board.members[group] for group in weights)
                    seats = max(0, seats - others.bit_count())
                why = Why("bound", f"licence {name} allows {counted(seats, 'node')}")
                yield Limit(
                    board.all, weights, why, high=max(seats, board.weigh(weights, board.all))
                )


def spelt_as(names: Collection[str], snapshot: Snapshot) -> Snapshot:
    """A licence that the policy doesn't name has no limit, so letter case must not hide one."""
    if not names:
        return snapshot
    folded = {name.casefold(): name for name in sorted(names)}

    def spelling(name: str) -> str:
        return name if name in names else folded.get(name.casefold(), name)

    @cache
    def respelt(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(spelling, given)))

    jobs = tuple(
        job if (needs := respelt(job.licenses)) == job.licenses else replace(job, licenses=needs)
        for job in snapshot.jobs
    )
    uses = tuple(replace(use, name=spelling(use.name)) for use in snapshot.licenses)
    return replace(snapshot, jobs=jobs, licenses=uses)


def holders_of(names: Iterable[str], board: Board, work: Work) -> dict[str, int]:
    """The nodes whose running work has a seat of each licence."""
    holders = dict.fromkeys(names, 0)
    for number, node in enumerate(board.nodes if holders else ()):
        for job, _ in work.tenants.get(node.name, ()):
            for name in holders.keys() & job.licenses:
                holders[name] |= 1 << number
    return holders


def _narrow(common: dict[str, set[str]], job: Job) -> None:
    if job.group not in common:
        common[job.group] = set(job.licenses)
    elif common[job.group]:
        common[job.group].intersection_update(job.licenses)
