"""One pool's turn at the idle and spare nodes."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf

from reconciler.model.snapshot import Job
from reconciler.planner.allocation.exchange import exchange
from reconciler.planner.allocation.rounds import Label, Request, Round
from reconciler.planner.rules.gang import gang_allowance
from reconciler.planner.select import preference
from reconciler.planner.state.hardware import Chain, is_special
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, Rejections, best, but, size, union


@dataclass
class IdleRound(Round):
    borrowing: bool = False
    credit: int = 0
    """How many more nodes the pool may borrow out of turn, if that completes a multi-node task."""
    rivals: int = 0
    """The size of the pools whose turn is still to come."""
    leftovers: bool = False
    """Scarce and promised nodes are for any job, now that theirs have had a turn."""
    _failed: dict[Chain, tuple[int, int]] = field(default_factory=dict)
    """By chain, the least memory for which a one-node job has found no node, and its shape."""

    def has_nodes(self) -> bool:
        return bool((self.quota.left > 0 or any(self.quota.prepaid.values())) and self.free())

    def serve(self, rank: int, label: Label, *, one_turn: bool = False) -> int:
        """Find slots in the group's room, then on idle and spare nodes. Returns how many.

        One turn is as many nodes as one task spans.
        """
        state, lacks = self.state, self.state.capacity.lacks
        before, turns = lacks[rank], self._pack(rank, one_turn)
        if turns and state.jobs.queue[rank].nodes > 1:
            free = self.free() & self.blocks.one_block(rank)
            allowed = gang_allowance(state, rank, free, self.rivals, last=self.leftovers)
            if not (turns := min(turns, allowed)):
                self._give_up(rank)
        if turns and not (self._failed and self._follows_failure(rank)):
            self._fill(rank, turns, partial(self._node_for, rank, label))
        return before - lacks[rank]

    def _node_for(self, rank: int, label: Label) -> int | None:
        state, job = self.state, self.state.jobs.queue[rank]
        if job.licenses and not state.seats.suffice(job):
            return None
        among = ANY
        if job.nodes > 1:
            among = self.blocks.fewest(rank, self.free() & ~union(self._withheld(job).values()))
        requests = [self._request(rank, group, among, label) for group in state.groups_of(job)]
        # A task keeps the nodes collected for it whatever the share, or small ones starve it.
        missing = state.capacity.missing(rank) % job.nodes
        for request in requests:
            if (node := self.own(request, beyond_share=missing > 0)) is not None:
                return node
        others = self.free() & requests[0].fitting & state.assignment.movable if missing else NONE
        completes = 0 < missing <= min(size(others), self.quota.left + self.credit)
        for request in requests:
            if (node := self.take(request, self.credit if completes else 0)) is not None:
                return node
        if job.nodes == 1 and not job.licenses:
            shape = state.shapes.by_rank[rank]
            self._failed[state.shapes.chain_of[shape]] = job.memory_mib, shape
        self._give_up(rank)
        return None

    def _follows_failure(self, rank: int) -> bool:
        """Give up with no search where a like job with less memory has found no node."""
        shapes, record = self.state.shapes, self.state.record
        shape = shapes.by_rank[rank]
        memory_mib, other = self._failed.get(shapes.chain_of[shape], (inf, shape))
        if self.state.jobs.queue[rank].memory_mib < memory_mib:
            return False
        record.reject(shape, record.rejections.get(other, {}))
        self._give_up(rank)
        return True

    def own(self, request: Request, *, beyond_share: bool = False) -> int | None:
        """Claim an idle member, or an empty node that is on its way to the group."""
        state, quota, group = self.state, self.quota, request.group
        free, prepaid = self.free() & request.fitting, quota.prepaid.get(group, 0)
        if not free or not (quota.left > 0 or prepaid or beyond_share):
            return None
        node, own = None, free & state.assignment.members[group]
        if own := own and but(own, union(self._withheld(request.job).values())):
            node = best(own & preference(state, group, request.fitting) or own)
            state.assignment.claim(node, group)
        elif arriving := free & state.candidates.headed[group]:
            node = self._grant(self._select(request, arriving, {}), request)
        if node is None:
            return None
        if prepaid:
            quota.prepaid[group] -= 1
        else:
            quota.left -= 1
        return node

    def take(self, request: Request, credit: int = 0) -> int | None:
        """Move a spare node, or another group's idle one."""
        state, group = self.state, request.group
        if self.quota.left + credit <= 0:
            return None
        free, withheld = self.free() & state.assignment.movable, self._withheld(request.job)
        others = but(free & request.fitting, state.assignment.members[group])
        offered = but(others, union(withheld.values()))
        preferred = preference(state, group, request.fitting) if offered else ANY
        node = self._select(request, others, withheld, preferred)
        if node is None and offered:
            helpers = free & ~union(self._withheld(None).values())
            node = exchange(state, self.quota.no_exchange, group, offered, helpers)
        self.quota.left -= node is not None
        return self._grant(node, request)

    def free(self) -> NodeSet:
        return self.state.assignment.unclaimed & self._empty

    @cached_property
    def _empty(self) -> NodeSet:
        return self.state.nodes.empty & self.quota.division.nodes

    def _withheld(self, job: Job | None) -> Rejections:
        if self.leftovers:
            return {}
        promised = {"on the way to waiting work": self.state.candidates.promised}
        return promised if is_special(job) else promised | self.state.candidates.scarce
