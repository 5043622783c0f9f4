"""One pass from a snapshot to where every node should be, before any guard."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from reconciler.balance.deadline import Urgency
from reconciler.model.fleet import Fleet
from reconciler.model.plan import GroupPlan, Move, Plan
from reconciler.model.policy import Dated, Policy, Schedule
from reconciler.model.snapshot import Snapshot, Stuck
from reconciler.placement.board import Board
from reconciler.placement.bounds import bounds
from reconciler.placement.census import take_census
from reconciler.placement.declared import settle
from reconciler.placement.licenses import Licenses, spelt_as
from reconciler.placement.lifelines import Lifelines
from reconciler.placement.ranking import Ranking
from reconciler.placement.reservations import Reservations
from reconciler.placement.work import Work
from reconciler.planning.moves import read_moves
from reconciler.planning.quotas import declare, shortfalls, within_budgets
from reconciler.planning.schedules import under
from reconciler.planning.stuck import held_members, open_conflicts, with_stuck

if TYPE_CHECKING:
    from reconciler.planning.demand import Demand


class Draft:
    def __init__(
        self,
        policy: Policy,
        schedule: Schedule | None,
        fleet: Fleet,
        snapshot: Snapshot,
        only: Collection[str] | None = None,
    ) -> None:
        snapshot = spelt_as(policy.licenses, snapshot)
        self.policy, self.schedule, self.fleet, self.snapshot = policy, schedule, fleet, snapshot
        self.rules = rules = under(policy, schedule)
        self.census = census = take_census(fleet, snapshot)
        self.work = work = Work(snapshot, rules.groups)
        self.urgency = Urgency(rules.groups, snapshot.time)
        on_demand = any(pool.algorithm != "static" for pool in rules.pools.values())
        self.licenses = Licenses(rules.licenses, snapshot.licenses, work, census.uncounted)
        if on_demand and work.as_given:
            work.line_up(self.urgency.order(work.as_given))
            work.guess_tenants(census.counted)
        if pinned := {name for name, node in fleet.items() if node.pinned}:
            only = set(fleet if only is None else only) - pinned
        self.ranking = Ranking(census.counted, rules.placement, snapshot.cursor, work, only)
        self.board = board = Board(self.ranking.for_demand(self.urgency.dues), rules)
        retiring = {node: bool(node.group and fleet[node.name].retire) for node in census.retiring}
        self.lifelines = Lifelines(board, work, rules.groups, census.uncounted, retiring)
        board.impose(bounds(rules, board, census.uncounted))
        board.impose(self.licenses.limits(board, rules.pools.values()))
        self.sets = declare(rules, board)
        self.reservations = Reservations(board, work, rules.guards.min_stay or 0)
        quotas = [each.quotas for each in self.sets]
        self._is_best = settle(board, quotas, self.ranking, self.lifelines)
        # Before the reservations have their way: what they leave short only waits.
        self._shortfalls = list(shortfalls(board, self.sets))
        self.reservations.enforce()
        self.sets = [within_budgets(each, board) for each in self.sets]
        self.demand = self._serve_demand() if on_demand else None

    def _serve_demand(self) -> "Demand":
        # Imported here, since a static policy needs none of them.
        from reconciler.placement.gatherings import Gatherings
        from reconciler.placement.market import Market
        from reconciler.planning.bidders.base import Scene
        from reconciler.planning.demand import Demand

        rules, seats = self.rules, self.licenses.for_fleet()
        market = Market(self.board, self.work, self.lifelines, rules, seats)
        gatherings = Gatherings(market, self.urgency.dues)
        scene = Scene(
            rules, market, gatherings, self.urgency, self.licenses, self.census.uncounted, self.sets
        )
        demand = Demand(scene, self.snapshot.problems)
        demand.serve()
        return demand

    def moves(self) -> list[Move]:
        """Repairs are among them."""
        moves = read_moves(
            self.board, self.census, self.work, self.rules, self.fleet, self.snapshot
        )
        return sorted(moves, key=self._turn)

    def plan(self) -> Plan:
        board, snapshot, moves, jobs = self.board, self.snapshot, self.moves(), self._stuck_jobs()
        changes = tuple(move for move in moves if move.source != move.destination)
        plan = Plan(
            time=snapshot.time,
            groups=self._groups(),
            moves=changes,
            repairs=tuple(move for move in moves if move.source == move.destination),
            sidelined=self.census.sidelined,
            problems=(*snapshot.problems, *(self.demand.problems if self.demand else ())),
            notes=tuple(dict.fromkeys(self._notes({each.subject for each in jobs}))),
            spare=board.members[None].bit_count(),
            schedule=self.schedule.name if self.schedule else None,
            cursor=self._cursor(changes),
            simulated=snapshot.simulated,
            stuck=snapshot.stuck,
        )
        # A conflict is news even of a node that is stuck for another reason.
        plan = replace(plan, stuck=(*plan.stuck, *open_conflicts(self.census, snapshot)))
        nodes = [*held_members(self.census, self.rules), *self.reservations.stuck]
        pools = self.demand.silent_pools() if self.demand else ()
        return with_stuck(plan, [*nodes, *self._shortfalls, *pools, *jobs])

    def _stuck_jobs(self) -> list[Stuck]:
        """Not those that have a chance under a schedule that is still to come."""
        found = self.demand.stuck_jobs() if self.demand else []
        for other in (None, *self.policy.schedules):
            is_over = (
                other and isinstance(other.when, Dated) and other.when.end <= self.snapshot.time
            )
            if found and other is not self.schedule and not is_over:
                demand = Draft(self.policy, other, self.fleet, self.snapshot).demand
                then = {each.subject for each in demand.stuck_jobs()} if demand else set()
                found = [each for each in found if each.subject in then]
        return found

    def _turn(self, move: Move) -> tuple[int, str]:
        return self.ranking.turn.get(move.node, -1), move.node

    def _cursor(self, moves: tuple[Move, ...]) -> str | None:
        if self.rules.placement.algorithm != "round_next_fit":
            return None
        return (
            moves[-1].node
            if moves and moves[-1].node in self.ranking.turn
            else self.snapshot.cursor
        )

    def _groups(self) -> dict[str, GroupPlan]:
        board = self.board
        current = Counter(node.group for node in board.nodes)
        current.update(node.group for node in self.census.retiring if node.state != "held")
        return {
            name: GroupPlan(
                group.driver.kind,
                current[name],
                board.members[name].bit_count(),
                self.work.waiting[name],
                {region: board.count(name, nodes) for region, nodes in board.regions.items()},
            )
            for name, group in self.rules.groups.items()
        }

    def _notes(self, stuck: set[str]) -> Iterator[str]:
        if not self._is_best:
            yield "This plan keeps every max and budget, but may not be the best that does."
        if self.demand:
            yield from self.demand.notes(stuck)
        for group in sorted({job.group for job in self.work.strays}):
            yield f'The jobs of "{group}" are left out: the policy has no such group.'
