"""The rows that every view of the status shows. The text in them is not escaped."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from reconciler.model.conditions import CONDITIONS
from reconciler.model.overview import GroupStatus, MoveStatus, Overview
from reconciler.model.words import counted, utc
from reconciler.report.jobs import fold_jobs
from reconciler.report.stuck import alert_lines
from reconciler.report.words import age, arrow, folded

GROUP_HEADINGS = ("Group", "Nodes", "Target", "Use", "Waiting", "Oldest", "Other states")

_NAMES_WIDTH = 32
_ORDER = {"waiting": 0, "planned": 1, "deferred": 2, "prepared": 3}
_AT_WORK = ("busy", "idle")


class Line(NamedTuple):
    kind: str
    age: str
    what: str
    detail: str
    size: int = 1
    """How many nodes or other things it speaks for."""


def facts(overview: Overview) -> list[str]:
    """For the heading."""
    size = [counted(len(overview.nodes), "node")] if overview.nodes else []
    schedule = [f"schedule {overview.schedule}"] if overview.schedule else []
    return [*size, utc(overview.time), *schedule, *(["simulated"] if overview.simulated else [])]


def group_rows(overview: Overview) -> list[tuple[str, ...]]:
    rows = [_group_row(name, group) for name, group in overview.groups.items()]
    if spare := overview.spare:
        usable = sum(count for state, count in spare.items() if CONDITIONS[state].in_service)
        rows.append(("spare", f"{usable:,}", "", "", "", "", _other_states(spare)))
    return rows


def sections(overview: Overview, most: int) -> dict[str, list[Line]]:
    """By title, the most pressing first. Past `most` lines, moves have one for each route."""

    def since(time: datetime | None) -> str:
        return age(max((overview.time - time).total_seconds(), 0)) if time else ""

    found = {
        "Needs a person": [
            Line(kind, since(time), "", text, size)
            for kind, text, time, size in alert_lines(overview.alerts)
        ],
        "Moves": list(_moves(overview, most)),
        "Loans": [
            Line(
                "lent",
                since(loan.since),
                arrow(loan.owner, loan.borrower),
                _named(loan.nodes),
                len(loan.nodes),
            )
            for loan in overview.loans
        ],
        "Maintenance": [
            Line(
                "maintenance",
                "",
                each.name,
                f"{each.done:,} of {each.nodes:,} done"
                + (f", under way on {_named(each.under_way)}" if each.under_way else ""),
            )
            for each in overview.maintenance
        ],
    }
    return {title: lines for title, lines in found.items() if lines}


def _group_row(name: str, group: GroupStatus) -> tuple[str, ...]:
    nodes, target, waiting = (
        "?" if number is None else f"{number:,}"
        for number in (group.nodes, group.target, group.waiting)
    )
    use = "" if group.use is None else f"{group.use:.0%}"
    oldest = age(group.oldest_wait_s) if group.oldest_wait_s and group.waiting else ""
    return name, nodes, target, use, waiting, oldest, _other_states(group.states)


def _other_states(states: Mapping[str, int]) -> str:
    shown = (state for state in CONDITIONS if states.get(state) and state not in _AT_WORK)
    return ", ".join(f"{states[state]:,} {state}" for state in shown)


def _moves(overview: Overview, most: int) -> Iterator[Line]:
    def says(move: MoveStatus) -> str:
        if move.state != "waiting" or not move.waits_for:
            return move.reason
        stop = f"; stopped at {utc(move.stop_at, overview.time)}" if move.stop_at else ""
        return move.waits_for + stop

    def line(moves: Sequence[MoveStatus], text: str) -> Line:
        first, names = moves[0], tuple(move.node for move in moves)
        stays = first.source == first.destination
        route = f"in {first.source or 'spare'}" if stays else arrow(first.source, first.destination)
        oldest = "" if first.age_s is None else age(first.age_s)
        return Line(first.state, oldest, route, f"{_named(names)}: {text}", len(moves))

    def for_all(moves: Sequence[MoveStatus]) -> str:
        """The job that ends last, if there is one."""
        last = max(moves, key=lambda move: (not move.ends, move.ends or overview.time))
        texts = {(m.state == "waiting" and m.waits_for) or m.reason for m in moves}
        if len(texts) == 1:
            return says(last)
        return (
            f"{says(last)}, {'after' if last.ends and last.state == 'waiting' else 'among'} others"
        )

    routes: dict[tuple[int, str | None, str | None], list[MoveStatus]] = {}
    for move in overview.moves:
        routes.setdefault((_ORDER[move.state], move.source, move.destination), []).append(move)
    ordered = [moves for _, moves in sorted(routes.items(), key=lambda item: item[0][0])]
    alike: dict[tuple[int, str], list[MoveStatus]] = {}
    for at, moves in enumerate(ordered):
        for move, text in zip(moves, fold_jobs([(0, says(move)) for move in moves]), strict=True):
            alike.setdefault((at, text), []).append(move)
        if len(alike) > most:
            return (line(moves, for_all(moves)) for moves in ordered)
    return (line(moves, text) for (_, text), moves in alike.items())


def _named(nodes: tuple[str, ...]) -> str:
    names = folded(nodes, _NAMES_WIDTH)
    return f"{names} ({len(nodes):,})" if "…" in names else names
