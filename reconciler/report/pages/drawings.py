"""The map of the nodes and the timeline, as the values that the templates draw."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reconciler.model.conditions import CONDITIONS, condition
from reconciler.model.overview import Overview
from reconciler.model.usage import Interval, Usage
from reconciler.model.words import counted, utc
from reconciler.report.words import arrow, clipped

_TICKS = 6
_TIP_WIDTH = 200


class Tile(NamedTuple):
    name: str
    state: str
    is_lent: bool
    is_stuck: bool
    tip: str


class Bar(NamedTuple):
    """Sizes are percentages."""

    observed: float
    parts: list[tuple[str, float]]
    tip: str


class Lane(NamedTuple):
    name: str
    peak: str
    bars: list[Bar]


class Timeline(NamedTuple):
    lanes: list[Lane]
    widths: list[float]
    ticks: list[str]
    states: list[str]


def node_map(overview: Overview) -> dict[str, dict[str, list[Tile]]]:
    """By group and block, in the order of their names with numbers as numbers."""
    owners = {node: loan.owner for loan in overview.loans for node in loan.nodes}
    alerts = {alert.subject: alert.reason for alert in overview.alerts}
    moves = {move.node: move for move in overview.moves}
    found: dict[str, dict[str, list[Tile]]] = {name: {} for name in (*overview.groups, "spare")}
    for node in overview.nodes:
        name, state, move = node.name, condition(node), moves.get(node.name)
        notes = (
            state,
            name in owners and f"lent by {owners[name]}",
            move and f"{arrow(move.source, move.destination)}: {move.waits_for or move.reason}",
            clipped(alerts.get(name) or node.reason, _TIP_WIDTH),
        )
        tip = f"{name}: {'; '.join(note for note in notes if note)}"
        tiles = found.setdefault(node.group or "spare", {}).setdefault(node.block, [])
        tiles.append(Tile(name.partition(".")[0], state, name in owners, name in alerts, tip))
    return {
        group: {block: blocks[block] for block in sorted(blocks, key=_natural)}
        for group, blocks in found.items()
        if blocks
    }


def timeline(usage: Usage, order: Sequence[str]) -> Timeline:
    intervals = usage.timeline
    seen = {use.group for use in usage.uses}
    names = dict.fromkeys((*order, *sorted(filter(None, seen)), None))
    states = [s for s in CONDITIONS if any(use.state == s for use in usage.uses)]
    lanes = [_group_lane(name, intervals, states) for name in names if name in seen]
    days = sum(each.hours for each in intervals) / 24
    style = "%b %d" if days > _TICKS else "%a %H:%M" if days > 1.5 else "%H:%M"
    every = -(-len(intervals) // _TICKS)
    ticks = [
        f"{each.start:{style}}" if at % every == 0 else "" for at, each in enumerate(intervals)
    ]
    widths = [round(each.hours, 3) for each in intervals]
    return Timeline([*lanes, _moves_lane(intervals)] if lanes else [], widths, ticks, states)


def _group_lane(group: str | None, intervals: Sequence[Interval], states: Sequence[str]) -> Lane:
    def means(each: Interval) -> dict[str, float]:
        hours = each.node_hours.get(group, {}) if each.observed_hours else {}
        return {state: hours[state] / each.observed_hours for state in states if hours.get(state)}

    columns = list(map(means, intervals))
    peak = max((sum(column.values()) for column in columns), default=0) or 1
    bars = [
        _bar(
            each,
            column,
            peak,
            ", ".join(f"{n:,.1f} {state}" for state, n in column.items()) or "no nodes",
        )
        for each, column in zip(intervals, columns, strict=True)
    ]
    return Lane(group or "spare", f"up to {peak:,.0f}" if peak >= 1 else "under 1", bars)


def _moves_lane(intervals: Sequence[Interval]) -> Lane:
    peak = max(each.moves for each in intervals)
    bars = [_bar(e, {"moves": e.moves}, peak or 1, counted(e.moves, "move")) for e in intervals]
    return Lane("moves", f"up to {peak:,}", bars)


def _bar(interval: Interval, parts: dict[str, float], peak: float, words: str) -> Bar:
    observed = min(interval.observed_hours / interval.hours, 1)
    doubt = "" if observed > 0.995 else f" ({observed:.0%} observed)"
    tip = f"{utc(interval.start)}: {words + doubt if observed else 'not observed'}"
    heights = [(state, round(100 * size / peak, 1)) for state, size in parts.items()]
    return Bar(round(100 * observed, 1), heights, tip)


def _natural(text: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"([0-9]+)", text)]
