"""One pool's turn at the busy nodes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from reconciler.model.snapshot import Job
from reconciler.planner.allocation.rounds import Label, Request, Round
from reconciler.planner.rules.licences import with_seats
from reconciler.planner.rules.reach import could_start
from reconciler.planner.state.hardware import is_special
from reconciler.planner.state.jobs import Tenants
from reconciler.planner.state.nodeset import NONE, NodeSet, best, but, each, has, just, size, union

Yields = Callable[[Tenants, int], bool]
"""Whether a node's tenants give way to so many slots of a job. It changes nothing."""


class PreemptionFilter:
    """The say that one pool has in what the others drain."""

    def gives_up(self, tenants: Tenants) -> bool:
        """Whether a node may be drained."""
        return True

    def could_give_up(self, running: Iterable[Job], nodes: int) -> bool:
        """Whether so many nodes of these jobs might be. It errs toward yes."""
        return True


@dataclass
class BusyRound(Round):
    victims: NodeSet
    """The nodes that the pool may drain. One that has refused is not asked again."""
    on_loan: NodeSet
    """Those of them that it may drain only while it has share left."""
    filters: Sequence[PreemptionFilter]

    @cached_property
    def _coming(self) -> NodeSet:
        coming = self.state.candidates.coming
        return union(coming[group] for group in self.quota.pool.groups) & self.quota.division.nodes

    @property
    def has_coming(self) -> bool:
        """Some busy node is on its way to a group, and no job counts on it yet."""
        return bool(self._coming & self.state.assignment.unclaimed)

    def lacks_only_a_drain(self, job: Job) -> bool:
        """Its group has no room and no node on its way. Most of a long queue ends here."""
        state = self.state
        if job.nodes > 1 or job.also_in or not state.capacity.is_full(job.group):
            return False
        return not state.candidates.coming[job.group] & state.assignment.unclaimed

    def has_nodes(self) -> bool:
        return bool((self.victims | self._coming) & self.state.assignment.unclaimed)

    def all_give_up(self, tenants: Tenants) -> bool:
        return all(one.gives_up(tenants) for one in self.filters)

    def serve(
        self, rank: int, label: Label, yields: Yields | None, *, one_turn: bool = False
    ) -> int:
        """Find slots on nodes that are on their way to the group, then on other groups'.

        With no `yields`, no further node is drained. A multi-node task gets all that it lacks or
        nothing. A job that asks for more than one turn also keeps later ones from draining the
        busy nodes of its own group that it waits for.
        """
        state, capacity, job = self.state, self.state.capacity, self.state.jobs.queue[rank]
        shape, reserve, assured = state.shapes.by_rank[rank], not one_turn, 0

        def agrees(tenants: Tenants, node: int) -> bool:
            slots = min(capacity.whole(node).slots_for(job), capacity.lacks[rank], job.count)
            return yields is not None and yields(tenants, slots)

        def find() -> int | None:
            nonlocal reserve, assured
            if job.nodes > 1 and not could_start(state, shape):
                self._give_up(rank)
                return None
            missing = min(capacity.missing(rank), capacity.lacks[rank])
            usable = with_seats(state, job, missing) & ~capacity.spans.get(rank, NONE)
            usable &= self.blocks.one_block(rank)
            request = self._request(rank, job.group, usable, label)
            if (node := self.coming(request)) is not None:
                return node
            more_to_reserve, reserve = reserve and self._reserve(rank), False
            if one_turn and not yields:
                return None
            if yields and not assured:
                whole = Request(job.group, usable & state.shapes.fitting[shape], job, label, shape)
                assured = missing * (job.nodes == 1 or self._could_drain(missing, whole, agrees))
            if assured:
                assured -= 1
                node = self.drain(request, agrees)
            if node is None and not more_to_reserve:
                self._give_up(rank)
            return node

        before, turns = capacity.lacks[rank], self._pack(rank, one_turn)
        if one_turn and job.nodes > 1:
            turns = min(turns, capacity.missing(rank))
        self._fill(rank, turns, find)
        return before - capacity.lacks[rank]

    def coming(self, request: Request) -> int | None:
        """Claim a busy node that is on its way to the group already."""
        assignment, group = self.state.assignment, request.group
        nodes = self.state.candidates.coming[group] & assignment.unclaimed
        nodes &= self.quota.division.nodes & request.fitting
        if arrived := nodes & assignment.members[group]:
            assignment.claim(best(arrived), group)
            return best(arrived)
        return self._grant(self._select(request, nodes, {}), request) if nodes else None

    def drain(self, request: Request, agrees: Callable[[Tenants, int], bool]) -> int | None:
        """Take another group's busy node, if the load is high enough and the node `agrees`."""
        return self._grant(self._victim(request, agrees), request)

    def _could_drain(
        self, nodes: int, request: Request, agrees: Callable[[Tenants, int], bool]
    ) -> bool:
        """Each drain changes what the bounds and the users can spare, so they are tried in turn."""
        state, quota, group, tried = self.state, self.quota, request.group, NONE
        left, loans, entries = quota.left, self.victims & self.on_loan, len(state.capacity.found)
        turned_down = dict(state.record.turned_down[group])
        with state.assignment.trial():
            while size(tried) < nodes and (node := self._victim(request, agrees)) is not None:
                state.assignment.move(node, group, None)
                tried |= just(node)
        # The round goes on from where it was, but remembers the nodes that refused.
        self.victims |= tried | (loans if quota.left <= 0 < left else NONE)
        quota.left, state.record.turned_down[group] = left, turned_down
        state.capacity.deduct(state.capacity.found[entries:])
        return size(tried) == nodes

    def _victim(self, request: Request, agrees: Callable[[Tenants, int], bool]) -> int | None:
        state, group, job = self.state, request.group, request.job
        if not state.is_crowded(group, state.hardware.fitting(job) if job else request.fitting):
            return None
        if self.quota.left <= 0:
            self.victims = but(self.victims, self.on_loan)
        others = but(state.assignment.unclaimed, state.assignment.members[group])
        filters, freeable = (
            {} if is_special(job) else state.candidates.scarce,
            ~state.candidates.awaited,
        )
        while (node := self._select(request, self.victims & others, filters, freeable)) is not None:
            self.victims ^= just(node)
            tenants = state.at_stake(node)
            if agrees(tenants, node):
                self.quota.left -= has(self.on_loan, node)
                state.capacity.deduct(tenants)
                return node
            if len(tenants) == 1 and tenants[0][0].nodes > 1:
                # A multi-node job that won't yield one of its nodes yields none.
                self.victims &= ~state.nodes.named(tenants[0][0].runs_on)
        return None

    def _reserve(self, rank: int) -> bool:
        """False when the job's group has no node left to reserve."""
        state, job = self.state, self.state.jobs.queue[rank]
        fitting = state.shapes.fitting[state.shapes.by_rank[rank]]
        own = self.victims & state.assignment.members[job.group] & fitting
        lacking = state.capacity.lacks[rank]
        for node in each(own):
            if lacking <= 0:
                break
            lacking -= min(job.count, state.capacity.whole(node).slots_for(job))
            self.victims ^= just(node)
        return bool(own & self.victims)
