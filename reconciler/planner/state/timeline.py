"""When one group's nodes will have room, as waiting jobs are booked on them one after another."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import islice
from math import inf
from operator import attrgetter, itemgetter
from statistics import median_high
from typing import NamedTuple

from reconciler.model.snapshot import Job
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE, NodeSet, best, each, listed_by, set_of, size

_Work = tuple[float, float, Job, float]
"""A job on a node: its end as stated and as hoped, the job, and its slots there."""
_SIZE = attrgetter("cpus", "memory_mib", "gpus", "resources", "exclusive", "concurrent")
_ROOM = attrgetter("cpus", "memory_mib", "gpus", "resources")
_LANES = 1000


@dataclass(slots=True)
class _Lane:
    """Like nodes with the same work. Those that get more work move on to a new lane."""

    nodes: NodeSet
    ready: float
    work: list[_Work]


class Opening(NamedTuple):
    at: float
    lane: int
    nodes: NodeSet
    slots: int
    awaited: bool
    """Other work has to end first."""


@dataclass
class _Openings:
    """For one size of job."""

    heap: list[Opening] = field(default_factory=list)
    lanes: int = 0
    """How many it has been given."""


class Timeline:
    """Times are in seconds from now."""

    def __init__(self, state: State, group: str) -> None:
        self._state, self.outlook = state, state.outlook(group)
        self.tries = 0
        """How often it has opened a lane, or tried a job on one."""
        nodes, assignment, now = state.nodes, state.assignment, state.jobs.now
        members, free = assignment.members[group], nodes.empty & assignment.unclaimed
        own = free & (members & ~nodes.draining | state.candidates.headed[group])
        self.others = free & assignment.movable & state.candidates.allowed[group] & ~(own | members)
        """The idle and spare nodes that it could be given."""
        running = [job for job in state.jobs.running if job.group == group]
        self._usual_s = median_high([*map(self.outlook.length, running)] or [inf])
        self._openings: dict[object, _Openings] = {}
        self._lanes: list[_Lane] = []
        self.nodes = NONE
        here = own & nodes.origin[group]
        here ^= set_of(n for n in each(here) if (since := nodes.counted[n].since) and since > now)
        self._open(each(here), 0, [])
        self._open(each(own ^ here), self.outlook.move_s, [])
        self._open_busy(members & nodes.origin[group] & state.capacity.roomy, running)

    def _open_busy(self, busy: NodeSet, running: list[Job]) -> None:
        """Those on which something is expected to end, the soonest first."""
        state, left = self._state, {id(job): self.outlook.left(job) for job in running}
        # Jobs of one size that end at the same time are as good as one.
        twins: dict[object, Job] = {}
        like = {
            id(job): id(twins.setdefault((left[id(job)], _SIZE(job), not job.runs_on), job))
            for job in running
        }
        tenants = ((state.tenants(node), node) for node in each(busy))
        alike = listed_by((tuple([(like.get(id(j)), n) for j, n in on]), at) for on, at in tenants)
        lanes = []
        for nodes in alike.values():
            work = [(*left.get(id(j), (inf, inf)), j, n) for j, n in state.tenants(nodes[0])]
            lanes.append((min([one[1] for one in work], default=inf), nodes, work))
        for end, nodes, work in sorted(lanes, key=itemgetter(0)):
            if end < inf and len(self._lanes) < _LANES // 2:
                self._open(nodes, 0, work)

    def _open(self, nodes: Iterable[int], ready: float, work: list[_Work]) -> None:
        counted = self._state.nodes.counted
        for alike in listed_by((_ROOM(counted[node]), node) for node in nodes).values():
            if len(self._lanes) < _LANES:
                self._lanes.append(_Lane(some := set_of(alike), ready, work))
                self.nodes |= some
                self.tries += 1

    @property
    def is_full(self) -> bool:
        """It books no more, which bounds its cost on a large fleet."""
        return len(self._lanes) >= _LANES

    def add(self, nodes: NodeSet, job: Job) -> list[Opening]:
        """Some of the `others` join."""
        first = len(self._lanes)
        self.others &= ~nodes
        self._open(each(nodes), self.outlook.move_s, [])
        return [self._opening(lane, job, hoping=True) for lane in range(first, len(self._lanes))]

    def soonest(self, job: Job, fitting: NodeSet, *, hoping: bool) -> list[Opening]:
        """In order of time, on as many nodes as one task spans, or on all that there are."""
        key = fitting, _SIZE(job), job.unschedulable, hoping
        openings = self._openings.get(key) or self._openings.setdefault(key, _Openings())
        heap, lanes, found, lacks = openings.heap, self._lanes, [], job.nodes
        for lane in range(openings.lanes, len(lanes)):
            if lanes[lane].nodes & fitting:
                heappush(heap, self._opening(lane, job, hoping=hoping))
        openings.lanes = len(lanes)
        while heap and lacks:
            at, lane, _, slots, awaited = heappop(heap)
            if nodes := lanes[lane].nodes & fitting:
                nodes = set_of(islice(each(nodes), lacks)) if size(nodes) > lacks else nodes
                found.append(Opening(at, lane, nodes, slots, awaited))
                lacks -= size(nodes)
        for opening in found:
            heappush(heap, opening)
        return found

    def book(self, job: Job, openings: list[Opening], tasks: int) -> None:
        """They start at the last of the openings."""
        start, stated = openings[-1].at, inf if job.service else job.runtime_s or self._usual_s
        hoped = stated if job.service else min(stated, self._usual_s)
        work = start + stated, start + hoped, job, tasks
        for opening in openings:
            lane = self._lanes[opening.lane]
            lane.nodes ^= opening.nodes
            self._lanes.append(_Lane(opening.nodes, lane.ready, [*lane.work, work]))

    def _opening(self, number: int, job: Job, *, hoping: bool) -> Opening:
        self.tries += 1
        lane = self._lanes[number]
        room = self._state.capacity.whole(best(lane.nodes))
        slots = room.slots_for(job)
        for work in sorted(lane.work, key=itemgetter(hoping), reverse=True):
            room.add(other := work[2], work[3])
            # Its scheduler knows better than our sums, or nobody knows what runs where.
            is_unsure = other.state == "running" and (job.unschedulable or not other.runs_on)
            if is_unsure or not (left := room.slots_for(job)):
                return Opening(work[1] if hoping else work[0], number, lane.nodes, slots, True)
            slots = left
        return Opening(lane.ready, number, lane.nodes, slots, False)
