"""A plan boiled down to a few rows, however large the fleet."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from reconciler.model.plan import GroupPlan, Move, Plan, Preparation
from reconciler.model.run import Run
from reconciler.model.snapshot import NodeState
from reconciler.model.steps import POWER_ON
from reconciler.model.words import counted, utc
from reconciler.report.jobs import fold_jobs
from reconciler.report.tables import table
from reconciler.report.words import arrow, arrow_or_repair, clipped

_GROUP_HEADINGS = ("Group", "Driver", "Now", "Target", "Waiting", "Regions")
_REASON_WIDTH = 240
_ERRORS_SEARCHED = 8
"""Every view shows at least this many."""
_OUTCOMES = ("failed", "yielded", "waiting", "queued", "done")


class _Item(NamedTuple):
    kind: str
    label: str
    detail: str
    reason: str
    node: str


@dataclass(slots=True)
class Row:
    """Nodes that one line can speak for."""

    kind: str
    """`move`, `deferred`, `prepared`, `held`, `unknown`, or an outcome's state."""
    label: str
    detail: str
    nodes: list[str] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)

    @property
    def reason(self) -> str:
        commonest = clipped(self.reasons.most_common(1)[0][0], _REASON_WIDTH)
        others = len(self.reasons) - 1
        return f"{commonest} (and {counted(others, 'other reason')})" if others else commonest


class Rows(NamedTuple):
    shown: list[Row]
    left_out: int
    """How many nodes have no row."""


def plan_rows(plan: Plan, most: int) -> list[Rows]:
    """What moves, what is deferred, what will move by a schedule, and what is set aside."""
    moves = (*plan.moves, *plan.repairs)
    off = set(plan.off)
    moving = [
        _Item("move", route(m), _manner(m, plan, m.node in off), m.reason, m.node) for m in moves
    ]
    off -= {m.node for m in (*moves, *plan.deferred) if m.cause == "manual"}
    deferred = [_Item("deferred", route(m), "deferred", m.reason, m.node) for m in plan.deferred]
    errors = "\n".join(problem.message for problem in plan.problems[:_ERRORS_SEARCHED])
    aside = [
        _Item(n.state, "asleep" if n.asleep else n.state, "", _why_aside(n, errors), n.name)
        for n in plan.sidelined
    ]
    aside += (_Item("off", "off", "", "spare, until a group needs it", n) for n in off)
    awaited = [_Item("waiting", "waits", "", m.waits_for, m.node) for m in moves if m.waits_for]
    under_way = {move.node for move in plan.moves if move.due}
    later = [_prepared(each) for each in plan.prepared if each.node not in under_way]
    return [
        _rows(moving, most),
        *(_rows(items, most // 2) for items in (awaited, deferred, later, aside)),
    ]


def outcome_rows(run: Run, most: int) -> Rows:
    """The worst first."""
    items = [
        _Item(outcome.state, outcome.state, route(move), outcome.detail, move.node)
        for move in (*run.plan.moves, *run.plan.repairs)
        if (outcome := run.outcomes.get(move.node))
    ]
    return _rows(items, most)


def group_table(plan: Plan, most: int, format: str) -> tuple[str, int]:
    """The table, and how many groups were left out: those that change least."""
    by_change = sorted(plan.groups.items(), key=lambda item: -abs(item[1].target - item[1].current))
    kept = dict(by_change[:most])
    rows = [_group_cells(name, group) for name, group in plan.groups.items() if name in kept]
    if not rows:
        return "", 0
    arriving = _becoming_spare(plan)
    if plan.spare or arriving:
        rows.append(("spare", "", f"{max(plan.spare - arriving, 0):,}", f"{plan.spare:,}", "", ""))
    headings = _GROUP_HEADINGS if any(row[-1] for row in rows) else _GROUP_HEADINGS[:-1]
    cells = [row[: len(headings)] for row in rows]
    return table(headings, cells, format, numeric=(2, 3, 4)), len(plan.groups) - len(kept)


def route(move: Move) -> str:
    return arrow_or_repair(move.source, move.destination, move.cause)


def _becoming_spare(plan: Plan) -> int:
    """Targets include the planner's deferred moves and any refused one, but no retired node."""
    deferred = [move for move in plan.deferred if move.cause != "manual" or plan.refusals]
    moves = [move for move in (*plan.moves, *deferred) if move.cause != "retire"]
    return sum((move.destination is None) - (move.source is None) for move in moves)


def _why_aside(node: NodeState, errors: str) -> str:
    is_told = node.state == "unknown" and node.reason and node.reason in errors
    return "see the error" if is_told else node.reason


def _group_cells(name: str, group: GroupPlan) -> tuple[str, ...]:
    numbers = (f"{number:,}" for number in (group.current, group.target, group.waiting))
    regions = ", ".join(f"{region} {target:,}" for region, target in group.regions.items())
    return (name, group.driver, *numbers, clipped(regions, _REASON_WIDTH))


def _prepared(each: Preparation) -> _Item:
    detail = "chosen, may be late" if each.late else "chosen"
    return _Item("prepared", arrow(each.source, each.destination), detail, each.reason, each.node)


def _manner(move: Move, plan: Plan, stays_off: bool) -> str:
    if move.cause == "prepare":
        return "set" if move.cutoff else "lifted"
    if stays_off:
        return "off"
    if POWER_ON.label in move.steps:
        return "off, woken"
    if move.due and move.due > plan.time:
        return "drained ahead"
    if not move.busy:
        return "drained" if move.started else "idle"
    if move.consolidates:
        return "busy, services moved"
    if move.evict:
        return "busy, work requeued"
    if move.stops_work:
        return "busy, work stopped"
    if move.stop_at and move.started and move.stop_at <= plan.time:
        return "busy past its drain timeout, work stopped"
    if move.stop_at:
        how = "draining" if move.started else "busy, drained"
        return f"{how} until {utc(move.stop_at)}, then stopped"
    if move.started:
        return "draining"
    if move.drains:
        return "busy, drained first"
    return "busy"


def _rows(items: list[_Item], most: int) -> Rows:
    """A row for each reason while they fit, and else one for all the reasons of a route."""
    reasons = fold_jobs([(item[:3], item.reason) for item in items])
    items = [
        item if reason is item.reason else item._replace(reason=reason)
        for item, reason in zip(items, reasons, strict=True)
    ]
    items.sort(key=lambda item: (item.label, item.node))
    rows = _gathered(items, by_reason=True)
    if len(rows) > most // 2:
        rows = _gathered(items, by_reason=False)
    rows.sort(key=lambda row: (_rank(row), -len(row.nodes) if len(rows) > most else 0))
    return Rows(rows[:most], sum(len(row.nodes) for row in rows[most:]))


def _gathered(items: Iterable[_Item], by_reason: bool) -> list[Row]:
    rows: dict[tuple[str, ...], Row] = {}
    for item in items:
        key = item[: 4 if by_reason else 3]
        if key not in rows:
            rows[key] = Row(item.kind, item.label, item.detail)
        rows[key].nodes.append(item.node)
        rows[key].reasons[item.reason] += 1
    return list(rows.values())


def _rank(row: Row) -> int:
    return _OUTCOMES.index(row.kind) if row.kind in _OUTCOMES else 0
