"""For algorithms that answer in numbers of nodes: a list of orders, and the nodes that fill it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job
from reconciler.planner.allocation.busy import BusyRound
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.allocation.rounds import Label, PoolQuota, Request
from reconciler.planner.rules.licences import with_seats
from reconciler.planner.select import preference
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, best, but, has, just, union, worst


@frozen
class Order:
    """For one node."""

    group: str
    among: NodeSet
    """Its job's memory is left out of this, or each order might hold a set of its own."""
    job: Job | None
    owed: bool
    """It is within the pool's own share, and not asked for as a loan."""


@dataclass
class Orders:
    state: State
    division: Division
    label: Label
    share: int
    """How many more nodes are owed, beyond each group's `min` or split."""
    destined: dict[str, NodeSet]
    """Each group's nodes once the drains that are under way have ended."""
    _unordered: NodeSet
    _elsewhere: NodeSet
    _allowed: dict[str, NodeSet]
    _free_seats: dict[str, int]
    _used: dict[Limit, float] = field(default_factory=dict)
    """What the fleet would use if every order were filled, and nothing else were there."""
    _counted: NodeSet = NONE
    _seats_used: NodeSet = NONE
    _open: list[Order] = field(default_factory=list)
    _granted: Counter[str] = field(default_factory=Counter)
    moves_nothing: bool = True
    """Every order within the share is for a node that its group has."""

    @classmethod
    def of(cls, state: State, quota: PoolQuota, label: Label) -> Self:
        """None yet. Each `min` counts toward what the pools give."""
        division, headed = quota.division, state.candidates.headed
        members = state.assignment.members
        shared = sum(division.sizes[pool.name] for pool in division.on_demand)
        static = sum(division.sizes.values()) - shared
        mins = max(0, sum(division.quotas.floors.values()) - static)
        leaving = union(headed.values())
        at_work = state.nodes.busy | state.nodes.empty & ~state.assignment.unclaimed
        return cls(
            state,
            division,
            label,
            share=quota.size - mins * quota.size // max(1, shared),
            destined={group: members[group] & ~leaving | headed[group] for group in headed},
            _unordered=division.nodes,
            _elsewhere=at_work & ~division.nodes,
            _allowed={g: nodes | members[g] for g, nodes in state.candidates.allowed.items()},
            _free_seats=dict(state.seats.free),
        )

    @property
    def is_full(self) -> bool:
        return not self._unordered

    def has_nothing_for(self, group: str) -> bool:
        return not self._unordered & self._allowed[group]

    def filled(self, group: str) -> int:
        return self._granted[group] - sum(order.group == group for order in self._open)

    def counts_elsewhere(self, job: Job) -> bool:
        """Count on a node that works for the job's group in another set, if one is left."""
        nodes = self._elsewhere and self._elsewhere & self.state.assignment.members[job.group]
        if nodes := nodes and nodes & self.state.hardware.fitting(job):
            self._elsewhere ^= just(best(nodes))
        return bool(nodes)

    def add(self, group: str, among: NodeSet, job: Job | None = None) -> bool:
        """False when no node is left that could ever fill it."""
        state, own, empty = self.state, self.destined[group], self.state.nodes.empty
        fitting = self._fitting(among, job)
        if job and job.licenses and not self._seat(job, fitting):
            return False
        while candidates := self._unordered & fitting & self._allowed[group]:
            if members := candidates & own:
                chosen = but(members, empty) or members
            else:
                chosen = candidates & empty & state.assignment.movable or candidates
            node = state.nodes.best_for(group, chosen & preference(state, group, fitting) or chosen)
            if self._afford(group, node):
                break
        else:
            return False
        self._unordered ^= just(node)
        self._granted[group] += 1
        paid = self._granted[group] <= self.division.quotas.floors.get(group, 0)
        owed = paid or self.share > 0
        self.share -= not paid
        self.moves_nothing &= not owed or has(own, node)
        self._open.append(Order(group, among, job, owed))
        return True

    def _fitting(self, among: NodeSet, job: Job | None) -> NodeSet:
        return among & self.state.hardware.memory.at_least(job.memory_mib) if job else among

    def _seat(self, job: Job, fitting: NodeSet) -> bool:
        """Seats that other groups hold can be ordered only where busy nodes may be drained."""
        state, free = self.state, self._free_seats
        own = state.assignment.members[job.group] & ~self._seats_used
        if holders := state.seats.holding(job.licenses) & own:
            self._seats_used |= just(best(holders))
            return True
        if any(free.get(name, 1) <= 0 for name in job.licenses):
            return state.is_crowded(job.group, fitting)
        for name in free.keys() & job.licenses:
            free[name] -= 1
        return True

    def _afford(self, group: str, node: int) -> bool:
        bit = just(node)
        used = {
            limit: self._used.get(limit, 0.0) + limit.weights[group]
            for limit in self.state.assignment.limits_of[group]
            if limit.firm and limit.nodes & bit
        }
        if full := [limit.nodes for limit in used if limit.gap(used[limit] - limit.used) > 0]:
            self._allowed[group] &= ~union(full)
            return False
        self._used |= used
        return True

    def fill_idle(self, turn: IdleRound) -> None:
        """Every group counts its own nodes before any takes another's."""
        seats = self.state.seats

        def seated(order: Order) -> bool:
            """Nodes that have a licence count for jobs that need it before they do for others."""
            job = order.job
            return bool(job and job.licenses and self._working(order, seats.holding(job.licenses)))

        def find(order: Order, node_for: Callable[[Request], int | None]) -> bool:
            is_short = order.job and order.job.licenses and not seats.suffice(order.job)
            fitting = self._fitting(order.among, order.job)
            request = Request(order.group, fitting, order.job, self.label)
            return not is_short and self._keep(node_for(request), order)

        def own(order: Order) -> bool:
            return self._working(order) or find(order, turn.own)

        def idle(order: Order) -> bool:
            return not self._is_running(order) and find(order, turn.take)

        for fill in (seated, own, idle) if seats.free else (own, idle):
            self._open = [o for o in self._open if not ((o.owed or turn.borrowing) and fill(o))]

    def fill_busy(self, turn: BusyRound) -> None:
        def fill(order: Order) -> bool:
            if not (order.owed and (turn.victims or turn.has_coming)) or self._is_running(order):
                return False
            fitting = self._fitting(order.among, order.job) & with_seats(self.state, order.job)
            request = Request(order.group, fitting, order.job, self.label)
            if (node := turn.coming(request)) is None:
                node = turn.drain(request, lambda tenants, _: turn.all_give_up(tenants))
            return self._keep(node, order)

        self._open = [order for order in self._open if not fill(order)]

    def _working(self, order: Order, among: NodeSet = ANY) -> bool:
        state, draining = self.state, self.state.nodes.draining
        working = but(
            state.assignment.members[order.group] & self.division.nodes, state.nodes.empty
        )
        if order.job and order.job.unschedulable:
            working &= draining
        working = but(working, self._counted | state.candidates.promised)
        working = working and working & among & self._fitting(order.among, order.job)
        if working:
            # The worst node to take has the most urgent work, and a draining node is kept last.
            working = but(working, draining) or working
            node = worst(but(working, union(state.seats.holders.values())) or working)
            self._counted |= just(node)
            if order.owed:
                state.assignment.claim(node, order.group)
        return bool(working)

    def _is_running(self, order: Order) -> bool:
        """All the work of its group is running."""
        job = order.job
        if not job or job.state != "running" or job.pre_job or job.post_job:
            return False
        return not self.state.jobs.waiting[order.group]

    def _keep(self, node: int | None, order: Order) -> bool:
        """Other pools' jobs count on this node too."""
        if node is not None:
            self._counted |= just(node)
            bin = self.state.capacity.open(node, order.group, None)
            if order.job:
                bin.licenses = self.state.seats.take(order.job, bin.licenses)
        return node is not None
