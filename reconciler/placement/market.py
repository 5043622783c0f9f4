"""The nodes that demand may still claim, shared by all pools of one plan."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice

from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job, NodeState
from reconciler.model.words import counted
from reconciler.placement.board import Board, Why
from reconciler.placement.bounds import ceiling
from reconciler.placement.earmarks import Earmarks
from reconciler.placement.hardware import needs_device
from reconciler.placement.lifelines import Lifelines
from reconciler.placement.listings import Listings
from reconciler.placement.masks import best, each, gather, mask_of, union
from reconciler.placement.room import Room
from reconciler.placement.work import Tenants, Work


class Market:
    def __init__(
        self,
        board: Board,
        work: Work,
        lifelines: Lifelines,
        policy: Policy,
        seats: Mapping[str, int],
    ) -> None:
        self.board, self.work, self.lifelines = board, work, lifelines
        self.preempt_above = policy.placement.preempt_above
        requeued = union(board.origin[g.name] for g in policy.groups.values() if g.requeue)
        at_once = union(board.origin[g.name] for g in policy.groups.values() if g.stops_at_once)
        self.awaited = requeued and requeued & mask_of(bool(node.awaited) for node in board.nodes)
        """Nodes that requeueing would not free."""
        self.stoppable = board.busy & (requeued & ~self.awaited | at_once)
        """The nodes whose work is stopped when demand takes them."""
        self.unclaimed = board.all & ~board.pinned
        self.empty = self.unclaimed & ~board.busy
        self.declared = declared = union(1 << node for node in board.why if board.place[node])
        leaving = union(1 << node for node in board.why) | board.draining
        stay = policy.guards.min_stay or 0
        self.settling = ~leaving & _settling(board.nodes, stay, work.now)
        self.loose = self.unclaimed & ~declared & ~self.settling
        """The nodes that demand may move."""
        self.headed = dict.fromkeys(board.eligible, 0) | gather(
            (to, 1 << node)
            for node in each(board.draining & ~declared)
            if (to := board.nodes[node].to) and to != board.nodes[node].group
        )
        guests = board.busy & mask_of(map(self._runs_for_others, board.nodes))
        self.coming = {
            group: board.busy & (headed | board.members[group] & (declared | guests & ~leaving))
            for group, headed in self.headed.items()
        }
        """Busy nodes that will be each group's once their work ends."""
        self.promised = union(
            self.headed[group] | self.coming[group] for group in self.headed if work.waiting[group]
        )
        self.allowed = {g: nodes & ~board.barred[g] for g, nodes in board.eligible.items()}
        self._reach = dict(self.allowed)
        self.examples, self.fitting = lifelines.cohorts.examples, lifelines.cohorts.fitting
        self.cohorts = work.by_ticket(lifelines.cohorts.as_given)
        self._seats = seats
        self.spurned = self._spurned()
        """Unschedulable cohorts, with the idle members that they fit. More nodes wouldn't help."""
        self.hopeless = {cohort for cohort in self.examples if self._is_hopeless(cohort, policy)}
        """The cohorts that could never run in their group."""
        self.hopeless.update(self.spurned)
        self.asked = work.by_ticket(
            [
                0 if cohort in self.hopeless else job.count * job.nodes or int(bool(job.post_job))
                for job, cohort in zip(work.as_given, lifelines.cohorts.as_given, strict=True)
            ]
        )
        self.room = Room(
            board, work, lifelines.hardware, policy.placement, seats, guests, list(self.asked)
        )
        gentle = policy.placement.algorithm == "least_disruption"
        self.scarce = self._scarce() if gentle else 0
        """Special nodes that a waiting job needs. Other jobs get only what is left of them."""
        usable = {
            at: self.fitting[at] & self.allowed[job.group] for at, job in self.examples.items()
        }
        self._earmarks = Earmarks(usable, self.cohorts, self.asked, self.empty if gentle else 0)
        self._loads: dict[tuple[str, int], float] = {}
        self._within_reach: dict[int, int] = {}
        self.assembled = self._assembled()
        """Idle nodes on which, with those that have just joined them, a wide job can start."""
        self.loose &= ~self.assembled

    def _runs_for_others(self, node: NodeState) -> bool:
        """Only another managed group's work runs on it, as after a move with no drain."""
        tenants = self.work.tenants.get(node.name)
        if not tenants or tenants[0][0].group == node.group:
            return False
        return all(node.group != job.group in self.board.eligible for job, _ in tenants)

    def _spurned(self) -> dict[int, int]:
        """A scheduler may not have looked yet at a node that has just arrived."""
        idle = self.empty & ~self.board.draining & ~self.settling
        return {
            cohort: nodes
            for cohort, job in self.examples.items()
            if job.unschedulable
            and (nodes := idle & self.board.origin[job.group] & self.fitting[cohort])
            and nodes.bit_count() >= job.nodes
        }

    def _is_hopeless(self, cohort: int, policy: Policy) -> bool:
        job = self.examples[cohort]
        for group in self.groups_of(job):
            most = policy.groups[group].max
            usable = self.fitting[cohort] & self.board.eligible[group]
            fits = (most is None or job.nodes <= most) and self.lifelines.hardware.holds(
                job, usable
            )
            if fits and (job.nodes == 1 or not self.too_wide_for(job, group)):
                return False
        return True

    def too_wide_for(self, job: Job, group: str) -> list[str]:
        """The limits that never leave room for all the nodes of one of its tasks."""
        for name in job.licenses:
            if (seats := self._seats.get(name, job.nodes)) < job.nodes:
                return [f"licence {name} allows {counted(seats, 'node')}"]
        usable = self.lifelines.hardware.fitting(job) & self.board.eligible[group]
        most, limits = ceiling(self.board, group, usable)
        return [limit.why.reason for limit in limits if most < job.nodes]

    def _scarce(self) -> int:
        size = len(self.board.nodes)
        return union(
            self.fitting[cohort]
            for cohort, job in self.examples.items()
            if (job.gpus or job.features or needs_device(job))
            and cohort not in self.hopeless
            and self.fitting[cohort].bit_count()
            <= (size - 1 if job.gpus or needs_device(job) else size / 2)
        )

    def _assembled(self) -> int:
        """To take one of them while the others settle would waste the moves that brought those."""
        kept = 0
        for cohort, job in self.examples.items():
            idle = self.empty & self.board.members[job.group] & self.fitting[cohort]
            new = (idle & self.settling).bit_count()
            if 0 < new < job.nodes <= idle.bit_count():
                older = islice(each(idle & ~self.settling), job.nodes - new)
                kept |= union(1 << node for node in older)
        return kept

    def groups_of(self, job: Job) -> tuple[str, ...]:
        if not job.also_in:
            return (job.group,)
        return job.group, *(group for group in job.also_in if group in self.allowed)

    def at_stake(self, node: int) -> Tenants:
        """What a drain takes from its tenants. A wide task that is stopped loses all its nodes."""
        state = self.board.nodes[node]
        tenants = self.work.tenants.get(state.name, [])
        if self.stoppable >> node & 1:
            return [(job, slots * job.nodes) for job, slots in tenants]
        return tenants

    def destined(self) -> dict[str, int]:
        """Each group's nodes once the drains that are under way have ended."""
        leaving, members = union(self.headed.values()), self.board.members
        return {group: members[group] & ~leaving | nodes for group, nodes in self.headed.items()}

    def pin(self, groups: Collection[str]) -> None:
        """Take no node from these groups, nor any that is on its way to them."""
        for group in groups:
            self.loose &= ~self.board.members[group] & ~self.headed[group]

    def load(self, group: str, fitting: int) -> float:
        """The busy part of the nodes that a job could use: no spare ones past a budget."""
        key = group, fitting
        if key not in self._loads:
            usable = fitting & self.board.eligible[group] & ~self.board.pinned
            spent = (limit.nodes for limit in self.board.budgets if limit.gap(limit.weights[group]))
            usable &= ~(union(spent) & self.board.members[None] & self.empty)
            self._loads[key] = (usable & self.board.busy).bit_count() / max(1, usable.bit_count())
        return self._loads[key]

    def is_crowded(self) -> bool:
        """Whether the load is high enough to drain a node for any job."""
        return any(
            self.load(job.group, self.fitting[cohort]) > self.preempt_above
            for cohort, job in self.examples.items()
        )

    def open_to(self, group: str, fitting: int) -> int:
        """The nodes that such work can have without taking one from work with less choice."""
        return self._earmarks.open_to(fitting & self.allowed[group])

    def first_of(self, group: str, candidates: int, preferred: int) -> int | None:
        node = self.first(group, candidates & preferred)
        return self.first(group, candidates) if node is None else node

    def first(self, group: str, candidates: int) -> int | None:
        """The best candidate that may move to the group as things stand."""
        board = self.board
        while candidates := candidates & self._reach[group]:
            node = best(board.favoured(group, candidates))
            source = board.place[node]
            if limit := board.obstacle(node, group):
                self._reach[group] &= ~(board.members[source] & limit.nodes)
            elif self.lifelines.keeps(node, group):
                self._reach[group] ^= 1 << node
            else:
                return node
        return None

    @contextmanager
    def trial(self, group: str) -> Iterator[None]:
        """What keeps nodes from the group while moves are tried out is forgotten afterwards."""
        reach = self._reach[group]
        yield
        self._reach[group] = reach

    def obtainable(
        self, candidates: int, group: str, enough: float, listings: Listings | None = None
    ) -> int:
        """How many of them their groups can do without, given each `min` and each waiting job.

        The count stops once it has reached `enough`. With `listings`, only those jobs count.
        """
        total = 0
        for source, members in self.board.members.items():
            if total >= enough:
                break
            if offered := candidates & members:
                total += offered.bit_count() - max(
                    not listings and self.lifelines.is_needed(offered, source),
                    (listings or self.lifelines.listings).must_stay(offered, group),
                    self._owed(offered, source),
                )
        return total

    def beyond_mins(self, candidates: int) -> int:
        """How many of them their groups could do without if no job waited."""
        owed = (self._owed(candidates & nodes, at) for at, nodes in self.board.members.items())
        return candidates.bit_count() - sum(owed)

    def _owed(self, offered: int, source: str | None) -> int:
        kept = 0
        for limit in self.board.limits_of[source]:
            if limit.low:
                surplus = max(0, int(limit.used - limit.low))
                kept = max(kept, (offered & limit.nodes).bit_count() - surplus)
        return kept

    def within_reach(self, cohort: int) -> int:
        if cohort not in self._within_reach:
            self._within_reach[cohort] = self.reach(cohort, self.examples[cohort].group)
        return self._within_reach[cohort]

    def reach(self, cohort: int, group: str, listings: Listings | None = None) -> int:
        """How many nodes its jobs could have if all were free and the other groups gave way.

        The count stops once it covers a task.
        """
        own = self.fitting[cohort] & self.board.members[group]
        others = self.fitting[cohort] & self.board.eligible[group] & ~own
        lacks = self.examples[cohort].nodes - own.bit_count()
        return own.bit_count() + self.obtainable(others, group, lacks, listings)

    def claim(self, node: int, group: str, why: Why | None = None) -> None:
        self.unclaimed &= ~(1 << node)
        if why:
            # One that a split or a bound sends away anyway still counts against max_change.
            earlier = self.board.why.get(node)
            self.board.move(node, group, replace(why, cause=earlier.cause) if earlier else why)

    def may_release(self, node: int) -> bool:
        """Whether no limit and no waiting job is against its becoming spare."""
        if self.board.barred[None] >> node & 1 or self.board.obstacle(node, None):
            return False
        return not self.lifelines.keeps(node, None)


def _settling(nodes: Sequence[NodeState], min_stay: float, now: datetime) -> int:
    """Those that have just arrived, or whose lease is still running."""
    lately = now - timedelta(seconds=min_stay)
    return mask_of(
        [
            node.group is not None
            and (
                (node.since is not None and node.since > lately)
                or (node.lease is not None and node.lease.until > now)
            )
            for node in nodes
        ]
    )
