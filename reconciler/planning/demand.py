"""The demand-driven pools' rounds: their own shares, loans, leftovers, and at last busy nodes."""

from collections.abc import Iterator, Sequence

from reconciler.balance.pools import allowances, lendable
from reconciler.model.errors import FailedError
from reconciler.model.policy import Pool
from reconciler.model.snapshot import Problem, Stuck
from reconciler.model.words import counted
from reconciler.placement.masks import best, union
from reconciler.placement.tidy import cut_detours, keep_drains, time_out
from reconciler.planning.bidders import bidder_for
from reconciler.planning.bidders.base import Bidder, Scene
from reconciler.planning.bidders.by_count import PluginBidder
from reconciler.planning.bidders.by_job import FairShareBidder
from reconciler.planning.quotas import NodeSet
from reconciler.planning.requeues import spare_work
from reconciler.planning.stuck_jobs import cant_start, stuck_cohorts


class Demand:
    def __init__(self, scene: Scene, problems: Sequence[Problem]) -> None:
        self.scene = scene
        self._market = scene.market
        self._unread = {
            group for each in problems for group in (*each.unread_demand, *each.unread_groups)
        }
        self.undecided: set[str] = set()
        """Groups of the pools that could not decide. No demand takes their nodes."""
        self.problems: list[Problem] = []
        # Plain work would take GPU nodes if their set went first.
        sets = sorted(scene.sets, key=self._gpus)
        self._bidders = [(each, list(self._gather(each))) for each in sets]
        self.bidders = [bidder for _, bidders in self._bidders for bidder in bidders]
        self._vetoes = [
            each.algorithm for each in self.bidders if isinstance(each, FairShareBidder)
        ]

    def serve(self) -> None:
        market, policy = self._market, self.scene.policy
        market.pin((self.undecided | self._unread) & policy.groups.keys())
        for nodeset, bidders in self._bidders:
            self._share_idle(nodeset, bidders)
        for nodeset, bidders in self._bidders:
            self._contest_busy(nodeset, bidders)
        for nodeset, bidders in self._bidders:
            groups = {group for bidder in bidders for group in bidder.pool.groups}
            time_out(market, nodeset.quotas.nodes, groups, policy)
        cut_detours(market)
        keep_drains(market)
        spare_work(market, self.scene.urgency, self._vetoes)

    def bidder_of(self, pool: Pool) -> Bidder | None:
        return next((bidder for bidder in self.bidders if bidder.pool is pool), None)

    def stuck_jobs(self) -> list[Stuck]:
        market = self._market
        served = {group for bidder in self.bidders for group in bidder.pool.groups}
        reasons = stuck_cohorts(market, self.scene.policy, served)
        return [
            Stuck(job.id, cant_start(job) + reasons[cohort])
            for job, cohort in zip(
                market.work.pending if reasons else (), market.cohorts, strict=False
            )
            if cohort in reasons
        ]

    def silent_pools(self) -> Iterator[Stuck]:
        for bidder in self.bidders:
            if isinstance(bidder, PluginBidder) and (reason := bidder.silence()):
                yield Stuck(bidder.pool.name, reason)

    def notes(self, stuck: set[str]) -> Iterator[str]:
        """Of jobs that can't run for now, as when the nodes that they need are held."""
        jobs: dict[str, list[str]] = {}
        market = self._market
        for ticket, cohort in enumerate(market.cohorts if market.hopeless else ()):
            if cohort in market.hopeless and (job := market.work.pending[ticket]).id not in stuck:
                jobs.setdefault(job.group, []).append(job.id)
        for group, ids in sorted(jobs.items()):
            yield (
                f"{counted(len(ids), 'job')} of {group} can't run on the nodes that it may have "
                f"now. See: reconcile explain {ids[0]}"
            )

    def _gpus(self, nodeset: NodeSet) -> bool:
        nodes = nodeset.quotas.nodes
        return bool(nodes and self._market.board.nodes[best(nodes)].gpus)

    def _gather(self, nodeset: NodeSet) -> Iterator[Bidder]:
        board, scope = self._market.board, nodeset.quotas.nodes
        prepaid = {
            group: max(0, given - board.count(group, scope & ~self._market.empty))
            for group, given in nodeset.division.given.items()
        }
        for pool in sorted(nodeset.division.on_demand, key=lambda pool: bidder_for(pool).turn):
            if not self._unread.isdisjoint(pool.groups):
                self.undecided.update(pool.groups)
                continue
            try:
                yield bidder_for(pool)(pool, nodeset, self.scene, prepaid)
            except FailedError as error:
                self.undecided.update(pool.groups)
                self.problems.append(Problem(f"Pool {pool.name} moves nothing. {error}"))

    def _share_idle(self, nodeset: NodeSet, bidders: Sequence[Bidder]) -> None:
        market = self._market
        if not bidders:
            return
        left = allowances(nodeset.division, self._taken(nodeset))
        for bidder in bidders:
            bidder.account.left = left[bidder.pool.name]
        for turn, bidder in enumerate(bidders, 1):
            bidder.account.credit = max(0, _loan(bidder, bidders))
            bidder.account.rivals = sum(each.size for each in bidders[turn:])
            bidder.account.begin_round(busy=False)
            bidder.serve(borrowing=False)
        for bidder in bidders:
            if bidder.account.left <= 0 or bidder.counts_nodes:
                _borrow(bidder, bidders)
        withheld = (market.scarce | market.promised) & market.empty & nodeset.quotas.nodes
        for bidder in bidders:
            if withheld & market.unclaimed or self.scene.gatherings.under_way:
                bidder.account.leftovers = True
                _borrow(bidder, bidders)

    def _taken(self, nodeset: NodeSet) -> dict[str, int]:
        """What the demand-driven pools pay for: busy nodes, and those that a `min` idles."""
        market, given, taken = self._market, nodeset.division.given, {}
        for group, floor in nodeset.division.quotas.floors.items():
            busy = market.board.count(group, nodeset.quotas.nodes & ~market.empty)
            members = market.board.count(group, nodeset.quotas.nodes)
            idling = 0 if market.work.waiting[group] else min(floor, members)
            taken[group] = max(0, max(busy, idling) - given.get(group, 0))
        return taken

    def _contest_busy(self, nodeset: NodeSet, bidders: Sequence[Bidder]) -> None:
        market, members = self._market, self._market.board.members
        busy = market.board.busy & market.loose & nodeset.quotas.nodes & ~market.promised
        # A plugin may ask for nodes while no job waits.
        if not (market.is_crowded() or any(each.pool.plugin for each in bidders)):
            busy = 0
        covered = [(each.account.left, set(each.pool.groups)) for each in bidders]
        for bidder in bidders:
            # Another pool's groups give up only what that pool has borrowed.
            foreign = set().union(*(groups for _, groups in covered)) - set(bidder.pool.groups)
            safe = foreign & set().union(*(groups for left, groups in covered if left >= 0))
            account = bidder.account
            account.victims = busy & ~union(members[group] for group in safe)
            account.on_loan = union(members[group] for group in foreign)
            account.begin_round(busy=True)
            bidder.preempt(self._vetoes)


def _loan(bidder: Bidder, bidders: Sequence[Bidder]) -> int:
    return lendable((each.pool, each.account.left) for each in bidders if each is not bidder)


def _borrow(bidder: Bidder, bidders: Sequence[Bidder]) -> None:
    loan = _loan(bidder, bidders)
    bidder.account.credit = bidder.account.rivals = 0
    bidder.account.left += loan
    if bidder.account.left > 0:
        bidder.account.begin_round(busy=False)
        bidder.serve(borrowing=True)
    bidder.account.left -= loan
