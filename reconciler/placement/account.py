"""One pool's dealings on the market: finding nodes for the jobs that its algorithm picks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from math import inf

from reconciler.model.snapshot import Job
from reconciler.placement.board import Why
from reconciler.placement.exchange import Exchange
from reconciler.placement.gatherings import Gatherings
from reconciler.placement.hardware import is_special
from reconciler.placement.market import Market
from reconciler.placement.masks import best, each, union
from reconciler.placement.work import Tenants

Label = Callable[[str, Job | None], Why]
"""Why a node goes to this group, for this job."""
Agrees = Callable[[Tenants, int], bool]
"""Whether the node with these tenants and this number may be drained."""


class Account:
    def __init__(
        self,
        market: Market,
        gatherings: Gatherings,
        scope: int,
        groups: Collection[str],
        label: Label,
        prepaid: dict[str, int],
    ) -> None:
        """`prepaid` counts the idle nodes of each group that a static pool has given it."""
        self._gatherings = gatherings
        self.market = market
        self.scope = scope
        self.left = 0
        """How many more idle nodes the pool may use."""
        self.credit = 0
        """How many more it may borrow out of turn, if that completes a wide task."""
        self.rivals = 0
        """The size of the pools whose turn is still to come."""
        self.leftovers = False
        """Whether scarce and promised nodes are for any job, now that theirs have had a turn."""
        self.victims = 0
        """The busy nodes that it may drain."""
        self.on_loan = 0
        """Those of them that it may drain only while it has share `left`."""
        self.jobs: Sequence[Job] = market.work.pending
        self.asked: Sequence[int] = market.asked
        self.lacks: Sequence[int] = market.room.lacks
        self.found: Tenants = market.room.found
        self.is_spent = False
        self._cohorts = {cohort for cohort, job in market.examples.items() if job.group in groups}
        self._live: set[int] = set()
        """The cohorts that may yet get a node in this round."""
        self._coming = union(market.coming[group] for group in groups) & scope
        self._label = label
        self._prepaid = prepaid
        self._exchange = Exchange(market)

    @cached_property
    def users(self) -> Sequence[str]:
        work = self.market.work
        return work.by_ticket([job.user for job in work.as_given])

    @property
    def has_coming(self) -> bool:
        return bool(self._coming & self.market.unclaimed)

    def begin_round(self, *, busy: bool) -> None:
        """A round for idle nodes, or the one for `busy` nodes."""
        self._live = self._cohorts - self.market.hopeless
        self._give_up(None, busy=busy)

    def _give_up(self, cohort: int | None, *, busy: bool) -> None:
        market = self.market
        if busy:
            left = (self.victims | self._coming) & market.unclaimed
        else:
            may_pay = self.left > 0 or any(self._prepaid.values())
            left = may_pay and self._free()
        if not left:
            self._live.clear()
        elif cohort is not None:
            self._live.discard(cohort)
        self.is_spent = not self._live

    def waiting(self, tickets: Iterable[int]) -> Iterator[int]:
        cohorts, live, lacks = self.market.cohorts, self._live, self.lacks
        return (ticket for ticket in tickets if cohorts[ticket] in live and lacks[ticket])

    def serve(self, ticket: int, *, one_turn: bool = False) -> int:
        before, job = self.lacks[ticket], self.jobs[ticket]
        turns = self._pack(ticket, one_turn)
        if turns and job.nodes > 1:
            free, last = self._free(), self.leftovers
            turns = min(turns, self._gatherings.allowance(ticket, free, self.rivals, last=last))
            if not turns:
                self._give_up(self.market.cohorts[ticket], busy=False)
        if turns:
            self._fill(ticket, turns, self._idle_for)
        return before - self.lacks[ticket]

    def preempt(
        self, ticket: int, yields: Callable[[Tenants, int], bool] | None, *, one_turn: bool = False
    ) -> int:
        room, job, reserve = self.market.room, self.jobs[ticket], not one_turn
        assured = 0

        def agrees(tenants: Tenants, node: int) -> bool:
            slots = min(room.empty(node).slots_for(job), self.lacks[ticket], job.count)
            return yields is not None and yields(tenants, slots)

        def busy_for(job: Job, cohort: int, taken: int) -> int | None:
            nonlocal reserve, assured
            fitting = self.market.fitting[cohort]
            if job.nodes > 1 and self.market.within_reach(cohort) < job.nodes:
                self._give_up(cohort, busy=True)
                return None
            missing = min(self._missing(ticket), self.lacks[ticket])
            usable = fitting & ~taken & self.seated(job, missing)
            needed = self.market.lifelines.hardware.next_for(job, taken)
            node = self.coming(job.group, usable & needed, job)
            if node is not None:
                return node
            more_to_reserve = reserve and self._reserve(ticket, job, fitting)
            reserve = False
            if one_turn and not yields:
                return None
            if yields and not assured:
                is_sure = job.nodes == 1 or self._could_drain(missing, usable, job, agrees)
                assured = missing if is_sure else 0
            if assured:
                assured -= 1
                node = self.drain(job.group, usable & needed, job, agrees)
            if node is None and not more_to_reserve:
                self._give_up(cohort, busy=True)
            return node

        before = self.lacks[ticket]
        turns = self._pack(ticket, one_turn)
        if one_turn and job.nodes > 1:
            turns = min(turns, self._missing(ticket))
        self._fill(ticket, turns, busy_for)
        return before - self.lacks[ticket]

    def _missing(self, ticket: int) -> int:
        """How many more nodes complete one of the job's tasks."""
        nodes = self.jobs[ticket].nodes
        return nodes - self.market.room.spans.get(ticket, 0).bit_count() % nodes

    def _pack(self, ticket: int, one_turn: bool) -> float:
        """Use the room that there is. Returns how many more nodes the job may have now."""
        market, job = self.market, self.jobs[ticket]
        fitting = market.fitting[market.cohorts[ticket]]
        turns = job.nodes if one_turn else inf
        for group in market.groups_of(job) if job.also_in else (job.group,):
            turns -= market.room.pack(ticket, group, fitting, turns)
            if not (turns and self.lacks[ticket]):
                return 0
        return turns

    def _fill(self, ticket: int, turns: float, get: Callable[[Job, int, int], int | None]) -> None:
        market, room = self.market, self.market.room
        job, cohort = self.jobs[ticket], market.cohorts[ticket]
        while turns and self.lacks[ticket]:
            node = get(job, cohort, room.spans.get(ticket, 0))
            if node is None:
                break
            room.open(node, market.board.place[node] or job.group, ticket)
            turns -= 1

    def _idle_for(self, job: Job, cohort: int, span: int) -> int | None:
        market = self.market
        if job.licenses and not market.room.has_seats(job):
            return None
        fitting, groups = market.fitting[cohort], market.groups_of(job)
        if job.nodes > 1:
            fitting &= market.lifelines.hardware.next_for(job, span)
        # A wide task keeps the nodes gathered for it whatever the share, or small ones starve it.
        missing = -span.bit_count() % job.nodes
        for group in groups:
            if (node := self.own_idle(group, fitting, job, missing > 0)) is not None:
                return node
        others = self._free() & fitting & market.loose if missing else 0
        credit = (
            self.credit if 0 < missing <= min(others.bit_count(), self.left + self.credit) else 0
        )
        for group in groups:
            if (node := self.take_idle(group, fitting, job, credit)) is not None:
                return node
        self._give_up(cohort, busy=False)
        return None

    def _free(self) -> int:
        return self.market.unclaimed & self.market.empty & self.scope

    def own_idle(self, group: str, fitting: int, job: Job | None, keep: bool = False) -> int | None:
        """Claim an idle member, or an empty node that is on its way to the group."""
        market = self.market
        free, prepaid = self._free() & fitting, self._prepaid.get(group, 0)
        if not free or not (self.left > 0 or prepaid or keep):
            return None
        if (own := free & market.board.members[group]) and (own := own & ~self._withheld(job)):
            node = best(own & market.open_to(group, fitting) or own)
            market.claim(node, group)
        elif (arriving := market.first(group, free & market.headed[group])) is not None:
            node = arriving
            market.claim(node, group, self._label(group, job))
        else:
            return None
        if prepaid:
            self._prepaid[group] -= 1
        else:
            self.left -= 1
        return node

    def take_idle(self, group: str, fitting: int, job: Job | None, credit: int = 0) -> int | None:
        """Move a spare node, or another group's idle one."""
        market = self.market
        if self.left + credit <= 0:
            return None
        free = self._free() & market.loose
        candidates = free & fitting & ~(self._withheld(job) | market.board.members[group])
        node = market.first_of(group, candidates, market.open_to(group, fitting))
        if node is None and candidates:
            node = self._exchange.arrange(group, candidates, free & ~self._withheld(None))
        if node is not None:
            market.claim(node, group, self._label(group, job))
            self.left -= 1
        return node

    def _withheld(self, job: Job | None) -> int:
        market = self.market
        if self.leftovers:
            return 0
        return market.promised if is_special(job) else market.promised | market.scarce

    def seated(self, job: Job | None, nodes: int = 1) -> int:
        """The busy nodes on which the job would have its licences. -1 is all of them.

        An idle member of its group takes the next free seat, so then no node is drained for one.
        """
        market = self.market
        if job is None or not job.licenses or (places := market.room.seated(job, nodes)) == -1:
            return -1
        idle = market.empty & market.unclaimed & market.board.members[job.group]
        return 0 if idle & market.lifelines.hardware.fitting(job) else places

    def coming(self, group: str, fitting: int, job: Job | None) -> int | None:
        """Claim a busy node that is on its way to the group already."""
        market = self.market
        coming = market.coming[group] & market.unclaimed & self.scope & fitting
        if arrived := coming & market.board.members[group]:
            market.claim(best(arrived), group)
            return best(arrived)
        node = market.first(group, coming)
        if node is not None:
            market.claim(node, group, self._label(group, job))
        return node

    def drain(self, group: str, fitting: int, job: Job | None, agrees: Agrees) -> int | None:
        """Take another group's busy node, if the load is high enough."""
        node = self._victim(group, fitting, job, agrees)
        if node is not None:
            self.market.claim(node, group, self._label(group, job))
        return node

    def _could_drain(self, nodes: int, fitting: int, job: Job, agrees: Agrees) -> bool:
        """Try it, and take it back: each drain changes what the bounds and the users can spare."""
        market, board, group = self.market, self.market.board, job.group
        left, loans, entries = self.left, self.victims & self.on_loan, len(self.found)
        tried: list[tuple[int, str | None, Why | None]] = []
        with market.trial(group):
            while len(tried) < nodes:
                if (node := self._victim(group, fitting, job, agrees)) is None:
                    break
                tried.append((node, board.place[node], board.why.get(node)))
                board.move(node, group, None)
        for node, place, why in reversed(tried):
            board.move(node, place, why)
            self.victims |= 1 << node
        if self.left <= 0 < left:
            self.victims |= loans
        self.left = left
        self.found += [(tenant, -slots) for tenant, slots in self.found[entries:]]
        return len(tried) == nodes

    def _victim(self, group: str, fitting: int, job: Job | None, agrees: Agrees) -> int | None:
        market, board = self.market, self.market.board
        whole = market.lifelines.hardware.fitting(job) if job else fitting
        if market.load(group, whole) <= market.preempt_above:
            return None
        if self.left <= 0:
            self.victims &= ~self.on_loan
        usable = market.unclaimed & fitting & ~board.members[group]
        if not is_special(job):
            usable &= ~market.scarce
        while (node := market.first_of(group, self.victims & usable, ~market.awaited)) is not None:
            self.victims ^= 1 << node
            tenants = market.at_stake(node)
            if agrees(tenants, node):
                self.left -= self.on_loan >> node & 1
                self.found += [(tenant, -slots) for tenant, slots in tenants]
                return node
            if len(tenants) == 1 and tenants[0][0].nodes > 1:
                # A wide job that won't yield one of its nodes yields none.
                self.victims &= ~board.few(tenants[0][0].runs_on)
        return None

    def _reserve(self, ticket: int, job: Job, fitting: int) -> bool:
        """False when the job's group has no node left to reserve."""
        market = self.market
        own = self.victims & market.board.members[job.group] & fitting
        lacking, reserved = self.lacks[ticket], []
        for node in each(own):
            if lacking <= 0:
                break
            lacking -= min(job.count, market.room.empty(node).slots_for(job))
            reserved.append(1 << node)
        self.victims &= ~union(reserved)
        return bool(own & self.victims)
