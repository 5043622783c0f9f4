"""A pool's quota, and what its rounds for idle and for busy nodes have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from reconciler.model.frozen import frozen
from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job
from reconciler.planner.allocation.fewest_blocks import BlockSearch
from reconciler.planner.select import select
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, Rejections

Label = Callable[[str, Job | None], MoveReason]
"""Why a node goes to this group, for this job."""


@dataclass
class PoolQuota:
    pool: Pool
    division: Division
    prepaid: dict[str, int]
    """The idle nodes of each group that a static pool has given it. The set's pools share it."""
    left: int = 0
    """How many more idle nodes the pool may use."""
    no_exchange: dict[str, NodeSet] = field(default_factory=dict)
    """By group, the nodes that an exchange has failed for."""

    @property
    def size(self) -> int:
        return self.division.sizes[self.pool.name]


@frozen
class Request:
    """For one node."""

    group: str
    fitting: NodeSet
    job: Job | None
    label: Label
    shape: int | None = None
    """Under which to record why it finds none."""


@dataclass
class Round(ABC):
    state: State
    quota: PoolQuota

    @abstractmethod
    def has_nodes(self) -> bool:
        """Whether any job could get anything more."""

    @cached_property
    def live(self) -> set[int]:
        """The job shapes that may yet get a node in this round."""
        state, groups = self.state, self.quota.pool.groups
        chains = state.shapes.chains if self.has_nodes() else ()
        shapes = {shape for chain in chains if chain.job.group in groups for shape in chain.shapes}
        shapes.difference_update(state.record.unschedulable)
        return shapes

    @cached_property
    def blocks(self) -> BlockSearch:
        return BlockSearch(self.state)

    def waiting(self, ranks: Iterable[int]) -> Iterator[int]:
        """Those that are the pool's, lack slots and, when their turn comes, may yet get some."""
        shapes, live, lacks = self.state.shapes.by_rank, self.live, self.state.capacity.lacks
        for rank in ranks:
            if not live:
                return
            if shapes[rank] in live and lacks[rank]:
                yield rank

    def _give_up(self, rank: int) -> None:
        self.live.discard(self.state.shapes.by_rank[rank])
        if not self.has_nodes():
            self.live.clear()

    def _request(self, rank: int, group: str, nodes: NodeSet, label: Label) -> Request:
        """For the next node of the job, among these."""
        state, job, shape = self.state, self.state.jobs.queue[rank], self.state.shapes.by_rank[rank]
        if job.nodes > 1:
            nodes &= state.hardware.next_for(job, state.capacity.spans.get(rank, NONE))
            nodes &= self.blocks.one_block(rank)
        return Request(group, nodes & state.shapes.fitting[shape], job, label, shape)

    def _pack(self, rank: int, one_turn: bool) -> float:
        """Use the room that there is. Returns how many more nodes the job may have now."""
        state, job = self.state, self.state.jobs.queue[rank]
        shapes, shape = state.shapes, state.shapes.by_rank[rank]
        # Packing weighs memory by itself, except where tasks are only counted.
        fitting = shapes.fitting[shape] if job.concurrent else shapes.chain_of[shape].nodes
        if job.one_block:
            fitting &= self.blocks.one_block(rank)
        turns = job.nodes if one_turn else inf
        for group in state.groups_of(job):
            turns -= state.capacity.pack(rank, group, fitting, turns)
            if not (turns and state.capacity.lacks[rank]):
                return 0
        return turns

    def _fill(self, rank: int, turns: float, find: Callable[[], int | None]) -> None:
        capacity, place = self.state.capacity, self.state.assignment.place
        while turns and capacity.lacks[rank] and (node := find()) is not None:
            capacity.open(node, place[node] or self.state.jobs.queue[rank].group, rank)
            turns -= 1

    def _select(
        self, request: Request, nodes: NodeSet, filters: Rejections, preferred: NodeSet = ANY
    ) -> int | None:
        found = select(self.state, request.group, nodes & request.fitting, filters, preferred)
        if isinstance(found, int):
            return found
        if request.shape is not None:
            self.state.record.reject(request.shape, found)
        return None

    def _grant(self, node: int | None, request: Request) -> int | None:
        if node is not None:
            self.state.assignment.claim(
                node, request.group, request.label(request.group, request.job)
            )
        return node
