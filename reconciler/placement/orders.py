"""For algorithms that answer in numbers of nodes: a list of orders, and the nodes that fill it."""

from collections import Counter
from collections.abc import Callable, Mapping

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job
from reconciler.placement.account import Account
from reconciler.placement.masks import best, union
from reconciler.placement.work import Tenants


@frozen
class Order:
    """One node for a group."""

    group: str
    fitting: int
    job: Job | None
    owed: bool
    """It is within the pool's own share, and not asked for as a loan."""


class Orders:
    def __init__(self, account: Account, size: int, floors: Mapping[str, int]) -> None:
        """A group's first `floors` nodes are its own already, and cost the pool nothing."""
        self._account = account
        self._market = market = account.market
        self._board = board = market.board
        self._size = size
        self._floors = floors
        self._destined = market.destined()
        self._unordered = account.scope
        at_work = board.busy | market.empty & ~market.unclaimed
        self._elsewhere = at_work & ~account.scope
        self.granted: Counter[str] = Counter()
        self._open: list[Order] = []
        self._counted = self._seats_used = 0
        self._free_seats = dict(market.room.seats)
        # What the fleet would use if every order were filled, and nothing else were there.
        self._used = {limit: 0.0 for limit in board.limits if limit.firm}
        self._allowed = {
            group: nodes | board.members[group] for group, nodes in market.allowed.items()
        }
        self.moves_nothing = True
        """Every order within the share is for a node that its group has."""

    @property
    def is_full(self) -> bool:
        return not self._unordered

    def unfilled(self, group: str) -> int:
        """How many of its grants have found no node."""
        return sum(order.group == group for order in self._open)

    def counts_elsewhere(self, job: Job) -> bool:
        """Count on a node that works for the job's group in another set, if one is left."""
        nodes = self._elsewhere and self._elsewhere & self._board.members[job.group]
        if nodes := nodes and nodes & self._market.lifelines.hardware.fitting(job):
            self._elsewhere ^= 1 << best(nodes)
        return bool(nodes)

    def add(self, group: str, fitting: int, job: Job | None = None) -> bool:
        """False when no node is left that could ever fill it."""
        board, market = self._board, self._market
        if job and job.licenses and not self._seat(job, fitting):
            return False
        own = self._destined[group]
        while candidates := self._unordered & fitting & self._allowed[group]:
            if members := candidates & own:
                chosen = members & ~market.empty or members
            else:
                chosen = candidates & market.empty & market.loose or candidates
            chosen = chosen & market.open_to(group, fitting) or chosen
            node = best(board.favoured(group, chosen))
            if self._afford(group, node):
                break
        else:
            return False
        self._unordered ^= 1 << node
        self.granted[group] += 1
        paid = self.granted[group] <= self._floors.get(group, 0)
        owed = paid or self._size > 0
        self._size -= not paid
        self.moves_nothing &= not owed or bool(own >> node & 1)
        self._open.append(Order(group, fitting, job, owed))
        return True

    def _seat(self, job: Job, fitting: int) -> bool:
        """Seats that other groups hold can be ordered only where busy nodes may be drained."""
        market, free = self._market, self._free_seats
        if holders := market.room.holders(job) & self._board.members[job.group] & ~self._seats_used:
            self._seats_used |= 1 << best(holders)
            return True
        if any(free.get(name, 1) <= 0 for name in job.licenses):
            return market.load(job.group, fitting) > market.preempt_above
        for name in free.keys() & job.licenses:
            free[name] -= 1
        return True

    def _afford(self, group: str, node: int) -> bool:
        limits = [
            limit
            for limit in self._board.limits_of[group]
            if limit.firm and limit.nodes >> node & 1
        ]
        full = [
            limit.nodes
            for limit in limits
            if limit.gap(self._used[limit] + limit.weights[group] - limit.used) > 0
        ]
        if full:
            self._allowed[group] &= ~union(full)
            return False
        for limit in limits:
            self._used[limit] += limit.weights[group]
        return True

    def serve(self, *, borrowing: bool) -> None:
        """Every group counts its own nodes before any takes another's."""
        seated = (self._seated,) if self._market.room.seats else ()
        for fill in (*seated, self._own, self._idle):
            self._open = [
                order for order in self._open if not ((order.owed or borrowing) and fill(order))
            ]

    def preempt(self, give_up: Callable[[Tenants], bool]) -> None:
        self._open = [order for order in self._open if not self._busy(order, give_up)]

    def _busy(self, order: Order, give_up: Callable[[Tenants], bool]) -> bool:
        account = self._account
        if not (order.owed and (account.victims or account.has_coming)) or self._has_nodes(order):
            return False
        group, job = order.group, order.job
        fitting = order.fitting & account.seated(job)
        node = account.coming(group, fitting, job)
        if node is None:
            node = account.drain(group, fitting, job, lambda tenants, _: give_up(tenants))
        return self._keep(node, order)

    def _seated(self, order: Order) -> bool:
        """Nodes that have a licence count for the jobs that need it, before they do for others."""
        job = order.job
        return bool(job and job.licenses and self._working(order, self._market.room.holders(job)))

    def _working(self, order: Order, among: int = -1) -> bool:
        market, group = self._market, order.group
        working = self._board.members[group] & self._account.scope & ~market.empty
        if order.job and order.job.unschedulable:
            working &= self._board.draining
        if working := working & among & order.fitting & ~self._counted & ~market.promised:
            # The most urgent work is on the lowest bit, and a draining node is kept last.
            working = working & ~self._board.draining or working
            working = working & ~market.room.licensed or working
            node = best(working & -working)
            self._counted |= 1 << node
            if order.owed:
                market.claim(node, group)
        return bool(working)

    def _own(self, order: Order) -> bool:
        return self._working(order) or self._fill(order, self._account.own_idle)

    def _idle(self, order: Order) -> bool:
        return not self._has_nodes(order) and self._fill(order, self._account.take_idle)

    def _has_nodes(self, order: Order) -> bool:
        """All the work of its group is running."""
        job = order.job
        is_running = (
            job is not None and job.state == "running" and not (job.pre_job or job.post_job)
        )
        return is_running and not self._market.work.waiting[order.group]

    def _fill(self, order: Order, find: Callable[[str, int, Job | None], int | None]) -> bool:
        job = order.job
        if job and job.licenses and not self._market.room.has_seats(job):
            return False
        return self._keep(find(order.group, order.fitting, job), order)

    def _keep(self, node: int | None, order: Order) -> bool:
        """Other pools' jobs count on this node too."""
        if node is not None:
            self._counted |= 1 << node
            bin = self._market.room.open(node, order.group, None)
            if order.job:
                self._market.room.take_seats(order.job, bin)
        return node is not None
