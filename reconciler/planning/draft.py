"""One pass from a snapshot to where every node should be, before any guard."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from reconciler.balance.deadline import Urgency
from reconciler.model.fleet import Fleet
from reconciler.model.plan import GroupPlan, Move, Plan
from reconciler.model.policy import Policy, Schedule
from reconciler.model.snapshot import Snapshot
from reconciler.placement.board import Board
from reconciler.placement.bounds import bounds
from reconciler.placement.census import take_census
from reconciler.placement.declared import settle
from reconciler.placement.licenses import Licenses, spelt_as
from reconciler.placement.lifelines import Lifelines
from reconciler.placement.ranking import Ranking
from reconciler.placement.work import Work
from reconciler.planning.moves import read_moves
from reconciler.planning.quotas import declare, shortfalls, within_budgets
from reconciler.planning.schedules import under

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
        self.lifelines = Lifelines(board, work, rules.groups)
        board.impose(bounds(rules, board, census.uncounted))
        board.impose(self.licenses.limits(board, rules.pools.values()))
        self.sets = declare(rules, board)
        settle(board, [each.quotas for each in self.sets], self.ranking, self.lifelines)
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

    def plan(self) -> Plan:
        board, snapshot = self.board, self.snapshot
        moves = list(read_moves(board, self.census, self.work, self.rules, snapshot))
        moves.sort(key=self._turn)
        changes = tuple(move for move in moves if move.source != move.destination)
        return Plan(
            time=snapshot.time,
            groups=self._groups(),
            moves=changes,
            repairs=tuple(move for move in moves if move.source == move.destination),
            sidelined=self.census.sidelined,
            problems=(*snapshot.problems, *(self.demand.problems if self.demand else ())),
            notes=tuple(dict.fromkeys(self._notes())),
            spare=board.members[None].bit_count(),
            schedule=self.schedule.name if self.schedule else None,
            cursor=self._cursor(changes),
            simulated=snapshot.simulated,
            stuck=snapshot.stuck,
        )

    def _turn(self, move: Move) -> tuple[int, str]:
        return self.ranking.turn.get(move.node, -1), move.node

    def _cursor(self, moves: tuple[Move, ...]) -> str | None:
        if self.rules.placement.algorithm != "round_next_fit":
            return None
        return moves[-1].node if moves and moves[-1].cause != "retire" else self.snapshot.cursor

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

    def _notes(self) -> Iterator[str]:
        yield from shortfalls(self.board, self.sets)
        if self.demand:
            yield from self.demand.notes()
        for group in sorted({job.group for job in self.work.strays}):
            yield f'The jobs of "{group}" are left out: the policy has no such group.'
