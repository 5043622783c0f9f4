"""The blocks in which a multi-node job looks for its nodes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from operator import or_

from reconciler.model.snapshot import Job
from reconciler.planner.rules.blocks import hardware_tiers, minds_blocks, misfit
from reconciler.planner.rules.reach import obtainable
from reconciler.planner.rules.strays import strays
from reconciler.planner.select import preference, why_not
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, best, each, just, size, union


@dataclass
class BlockSearch:
    """One round's choices. Each holds until the task has all its nodes."""

    state: State
    _chosen: dict[int, tuple[int, NodeSet]] = field(default_factory=dict)
    """By rank, the number of the task, and its nodes."""

    def one_block(self, rank: int) -> NodeSet:
        """The block for a job that must keep to one. For any other job, all nodes."""
        state, job = self.state, self.state.jobs.queue[rank]
        if not (job.one_block and job.nodes > 1 and state.nodes.blocks):
            return ANY
        task, begun = divmod(size(state.capacity.spans.get(rank, NONE)), job.nodes)
        if not begun and self._chosen.get(rank, (-1,))[0] != task:
            block_of_job(state)[rank] = _best_block(state, rank)
            self._chosen[rank] = task, NONE
        return block_of_job(state)[rank]

    def fewest(self, rank: int, free: NodeSet) -> NodeSet:
        """The `free` nodes that complete a task in the fewest blocks. All, if too few are."""
        state, job = self.state, self.state.jobs.queue[rank]
        if job.nodes == 1 or job.one_block or not minds_blocks(state):
            return ANY
        span = state.capacity.spans.get(rank, NONE)
        task = size(span) // job.nodes
        if self._chosen.get(rank, (-1,))[0] != task:
            self._chosen[rank] = task, _fewest(state, rank, free & ~span)
        refused = union(state.record.turned_down[job.group].values())
        return self._chosen[rank][1] & free & ~refused or ANY


@per_plan
def block_of_job(state: State) -> dict[int, NodeSet]:
    """By rank. It outlasts a round, so that busy nodes are drained where the idle ones were."""
    return {}


@per_plan
def _awaited(state: State) -> dict[int, NodeSet]:
    """By shape, the block that its jobs wait for. To search again in each round is slow."""
    return {}


@dataclass
class _Blocks:
    """Of each block that is large enough for some jobs, the nodes that fit them."""

    every: list[NodeSet]
    together: NodeSet
    idle: list[NodeSet]
    """Those that still had enough idle and unclaimed nodes at the last look."""


@per_plan
def _known_blocks(state: State) -> dict[object, _Blocks]:
    return {}


def _blocks_for(state: State, job: Job) -> _Blocks:
    known, hardware = _known_blocks(state), state.hardware
    if (key := (hardware.request(job), hardware.memory_step(job))) not in known:
        every = [layout[0][0] for layout in hardware.layouts(job)]
        known[key] = _Blocks(every, union(every), every)
    return known[key]


def _best_block(state: State, rank: int) -> NodeSet:
    """One in which it has room, else can start now, else has or could get the most."""
    job, shape, nodes = state.jobs.queue[rank], state.shapes.by_rank[rank], state.nodes
    assignment = state.assignment
    fitting = state.shapes.fitting[shape] & ~state.capacity.spans.get(rank, NONE)
    room = Counter[str]()
    for node in state.capacity.with_room(job, fitting):
        room[name := nodes.counted[node].block] += 1
        if name and room[name] >= job.nodes:
            return nodes.blocks[name]
    own = fitting & (assignment.members[job.group] | state.candidates.headed[job.group])
    others = fitting & ~own & state.candidates.allowed[job.group]
    free = nodes.empty & assignment.unclaimed & (own | others & assignment.movable)

    @cache
    def suffices(some: NodeSet, at_hand: int) -> bool:
        if size(some) + at_hand < job.nodes or not _holds(state, job, some, at_hand):
            return False
        lacks = job.nodes - at_hand - size(some & own)
        return lacks <= 0 or lacks <= obtainable(state, some & others, job.group, lacks)

    # Only the blocks that are large enough are searched.
    blocks = _blocks_for(state, job)
    if room:
        free &= blocks.together
    else:
        idle = nodes.empty & assignment.unclaimed
        blocks.idle = [part for part in blocks.idle if size(part & idle) >= job.nodes]
        free &= union(part for part in blocks.idle if size(part & free) >= job.nodes)
    tiers = accumulate(hardware_tiers(state) if free else (), or_)
    for some in dict.fromkeys(free & (tier | own) for tier in tiers):
        for part in _in_order(state, some, own, job.nodes):
            name = nodes.counted[best(part)].block
            if suffices(part, room[name]):
                return nodes.blocks[name]
    # Idle nodes that other work counts on will soon be busy, and the job would then choose anew.
    usable = own | others & assignment.unclaimed
    if suffices((before := _awaited(state).get(shape, NONE)) & usable, 0):
        return before
    parts = [part for block in blocks.every if size(part := block & usable) >= job.nodes]
    idle = usable & nodes.empty & assignment.unclaimed
    for part in sorted(parts, key=lambda part: (-size(part & own), -size(part & idle))):
        if suffices(part, 0):
            _awaited(state)[shape] = block = nodes.block_of(best(part))
            return block
    state.record.remark(shape, f"It needs {job.nodes} nodes in one block, and none can spare them.")
    return NONE


def _holds(state: State, job: Job, nodes: NodeSet, at_hand: int) -> bool:
    """Counting tells, unless it wants a mix of nodes."""
    return not _wants_mix(state, job) or (not at_hand and state.hardware.holds(job, nodes))


def _wants_mix(state: State, job: Job) -> bool:
    return any(len(layout) > 1 for layout in state.hardware.layouts(job)[:1])


def _fewest(state: State, rank: int, free: NodeSet) -> NodeSet:
    job, assignment, candidates = state.jobs.queue[rank], state.assignment, state.candidates
    fitting, wanted = state.shapes.fitting[state.shapes.by_rank[rank]], state.capacity.missing(rank)
    free &= fitting
    # Its scheduler would start it on these before any other node had arrived.
    if any(size(free & assignment.members[group]) >= wanted for group in state.groups_of(job)):
        return NONE
    own = assignment.members[job.group] | candidates.headed[job.group]
    free &= own | assignment.movable & candidates.allowed[job.group]
    if size(free) < wanted or _wants_mix(state, job):
        return NONE
    preferred = preference(state, job.group, fitting)
    for region in accumulate(state.nodes.preferred[job.group] or [ANY], or_):
        for tier in accumulate(hardware_tiers(state), or_):
            for among in dict.fromkeys((region & tier & preferred, region & tier)):
                if chosen := _nearest(state, rank, free & (own | among), own):
                    return chosen
    return NONE


def _nearest(state: State, rank: int, free: NodeSet, own: NodeSet) -> NodeSet:
    """The fewest blocks, and those under the lowest switch that allows as few."""
    chosen, blocks = _gather(state, rank, free, own)
    for branch in state.nodes.branches if blocks > 1 else ():
        if not chosen & ~branch:
            break
        nearer, its_blocks = _gather(state, rank, free & branch, own)
        if nearer and its_blocks <= blocks:
            return nearer
    return chosen


def _gather(state: State, rank: int, free: NodeSet, own: NodeSet) -> tuple[NodeSet, int]:
    """The nodes, and how many blocks they add. Each block is the one that gives the most."""
    group, wanted = state.jobs.queue[rank].group, state.capacity.missing(rank)
    span = state.capacity.spans.get(rank, NONE) if wanted < state.jobs.queue[rank].nodes else NONE
    if size(free) < wanted:
        return NONE, 0
    with state.assignment.trial():
        begun = free & union(map(state.nodes.block_of, each(span)))
        chosen, blocks, free = _take(state, group, begun, wanted, own), 0, free ^ begun
        while lacks := wanted - size(chosen):
            most = NONE
            for part in _in_order(state, free, own, lacks):
                if size(part) > size(most):
                    with state.assignment.trial():
                        most = max(most, _take(state, group, part, lacks, own), key=size)
                    if size(most) == lacks:
                        break
            if not most:
                # For all that we know, each node with no block is in one of its own.
                rest = _take(state, group, free & ~state.nodes.in_blocks, lacks, own)
                return (chosen | rest, blocks + lacks) if size(rest) == lacks else (NONE, 0)
            chosen |= _take(state, group, most, lacks, own)
            blocks, free = blocks + 1, free & ~state.nodes.block_of(best(most))
    return chosen, blocks


def _take(state: State, group: str, nodes: NodeSet, wanted: int, own: NodeSet) -> NodeSet:
    """Move as many as the limits and the rules allow. Only for use within a trial."""
    taken = NONE
    while nodes and size(taken) < wanted:
        node = best(nodes & own or nodes)
        nodes ^= just(node)
        if state.assignment.place[node] != group:
            if refusal := why_not(state, node, group):
                nodes &= ~refusal[1]
                continue
            state.assignment.move(node, group, None)
        taken |= just(node)
    return taken


def _in_order(state: State, free: NodeSet, own: NodeSet, wanted: int) -> Iterator[NodeSet]:
    """By block: those with the fewest moves, then broken ones, then the smallest whole ones."""
    nodes, intact = state.nodes, strays(state).current()
    started = [nodes.block_of(best(part)) & free for part in nodes.by_block(free & own)]
    # Of those that need no move the smallest, or a wider job that comes next would lose its own.
    yield from sorted(started, key=lambda part: misfit(size(part & own), wanted))
    free &= ~union(started)
    yield from nodes.by_block(free & ~intact.unsplit)
    yield from nodes.by_block(free & intact.unsplit & ~intact.whole)
    yield from sorted(nodes.by_block(free & intact.whole), key=size)
