"""The pools that answer with a number of nodes for each group."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from reconciler.balance.plugin import in_proportion, lines
from reconciler.balance.veto import Veto, all_give_up
from reconciler.balance.weighted import Weighted
from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.placement.board import Why
from reconciler.placement.masks import best, union
from reconciler.placement.orders import Orders
from reconciler.planning.bidders.base import Bidder, Scene
from reconciler.planning.bidders.view import pool_view
from reconciler.planning.quotas import NodeSet


class _ByCount(Bidder):
    turn = 0
    counts_nodes = True

    @cached_property
    def _orders(self) -> Orders:
        """Drawn up when the pool's turn comes, so that they allow for what others have done."""
        return self._draw_up()

    @abstractmethod
    def _draw_up(self) -> Orders: ...

    def serve(self, *, borrowing: bool) -> None:
        self._orders.serve(borrowing=borrowing)

    def preempt(self, vetoes: Sequence[Veto]) -> None:
        self._orders.preempt(partial(all_give_up, vetoes))

    def _granted(self, group: str) -> int:
        return self._orders.granted[group] - self._orders.unfilled(group)

    def _new_orders(self) -> Orders:
        """Each `min` counts toward what the pools give."""
        division = self._division
        floors = division.quotas.floors
        shared = sum(division.sizes[pool.name] for pool in division.on_demand)
        mins = max(0, sum(floors.values()) - (sum(division.sizes.values()) - shared))
        return Orders(self.account, self.size - mins * self.size // max(1, shared), floors)


class WeightedBidder(_ByCount):
    def __init__(self, pool: Pool, nodeset: NodeSet, scene: Scene, prepaid: dict[str, int]) -> None:
        super().__init__(pool, nodeset, scene, prepaid)
        market, work = scene.market, scene.market.work
        turns = zip(work.order, market.cohorts, strict=True)
        order = [place for place, cohort in turns if cohort not in market.hopeless]
        self._algorithm = Weighted(
            pool, work.running, work.as_given, order, self._per_node, work.tenants
        )

    def _draw_up(self) -> Orders:
        scope, destined = self.account.scope, self._scene.market.destined()
        orders = self._order({g: (nodes & scope).bit_count() for g, nodes in destined.items()})
        return orders if orders.moves_nothing else self._order({})

    def _order(self, incumbents: dict[str, int]) -> Orders:
        orders, fitting = self._new_orders(), self._scene.market.lifelines.hardware.fitting
        self._algorithm.grant(
            lambda job: orders.add(job.group, fitting(job), job),
            orders.counts_elsewhere,
            lambda: orders.is_full or bool(incumbents and not orders.moves_nothing),
            self._scene.licenses.for_fleet(),
            incumbents,
        )
        return orders

    def _per_node(self, job: Job) -> int:
        """Judged by the node that the job would get first."""
        market = self._scene.market
        nodes = market.lifelines.hardware.fitting(job) & market.board.eligible.get(job.group, 0)
        return job.concurrent or (market.room.empty(best(nodes)).slots_for(job) if nodes else 1)

    def about_group(self, group: str) -> str:
        wanted = counted(self._algorithm.want(group), "node")
        granted = self._granted(group)
        return (
            f"With {self._weight(group)}, {group} is granted {granted:,} of the {wanted} it wants."
        )

    def _weight(self, group: str) -> str:
        return f"a weight of {self._algorithm.weights[group]:,.0f} in {self._algorithm.total:,.0f}"

    def _why(self, group: str, job: Job | None) -> Why:
        return Why("demand", f"{self.pool.name}: {group} has {self._weight(group)}")


class PluginBidder(_ByCount):
    def __init__(self, pool: Pool, nodeset: NodeSet, scene: Scene, prepaid: dict[str, int]) -> None:
        """Raises FailedError when the plugin gives no usable answer."""
        super().__init__(pool, nodeset, scene, prepaid)
        assert pool.decide, "plugins are loaded before anything is planned"
        self._counts = lines(pool.decide(pool_view(pool, self.size, self.account.scope, scene)))

    def _draw_up(self) -> Orders:
        orders, board = self._new_orders(), self._scene.market.board
        for group, region in in_proportion(self._counts, self.account.scope.bit_count()):
            orders.add(group, board.regions.get(region, board.all))
        return orders

    def about_group(self, group: str) -> str:
        return f"{self._answer(group)}, of which {self._granted(group):,} are possible."

    def silence(self) -> str:
        """Says so if it gives out no node at all, though idle ones could run the waiting jobs."""
        market = self._scene.market
        if any(self._counts.values()) or not self.size:
            return ""
        idle = market.empty & market.unclaimed & self.account.scope
        usable = {
            cohort: idle
            & market.fitting[cohort]
            & market.allowed[job.group]
            & ~market.board.members[job.group]
            for cohort, job in market.examples.items()
            if job.group in self.pool.groups
            and cohort not in market.hopeless
            and market.room.has_seats(job)
        }
        jobs = sum(
            bool(usable.get(at))
            for at, lacks in zip(market.cohorts, market.room.lacks, strict=True)
            if lacks
        )
        if not jobs:
            return ""
        nodes = counted(union(usable.values()).bit_count(), "idle node")
        waiting = f"{counted(jobs, 'job')} waiting"
        return f"{self.pool.algorithm} gives no group a node, with {waiting} and {nodes}."

    def _answer(self, group: str) -> str:
        asked = sum(count for (name, _), count in self._counts.items() if name == group)
        return f"{self.pool.algorithm} gives {group} {counted(asked, 'node')}"

    def _why(self, group: str, job: Job | None) -> Why:
        return Why("demand", f"{self.pool.name}: {self._answer(group)}")
