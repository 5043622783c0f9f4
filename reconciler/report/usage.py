"""A period's usage as text, Markdown, JSON or CSV."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass, field

from reconciler.model.conditions import CONDITIONS
from reconciler.model.usage import Usage, Use
from reconciler.model.words import counted, utc
from reconciler.report.json_result import json_result
from reconciler.report.tables import table
from reconciler.report.words import SIMULATED, printable

Table = tuple[tuple[str, ...], list[tuple[str, ...]]]

_MOST_GAPS = 5
_A_MINUTE = 1 / 60


@dataclass(slots=True)
class _Total:
    node_hours: float = 0
    gpu_hours: float = 0
    states: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, use: Use) -> None:
        self.states[use.state] += use.node_hours
        if use.state not in CONDITIONS or CONDITIONS[use.state].is_read:
            self.node_hours += use.node_hours
            self.gpu_hours += use.gpu_hours


def render_usage(usage: Usage, format: str) -> str:
    if format in ("json", "csv"):
        return _json(usage) if format == "json" else _csv(usage)
    blocks = [SIMULATED] if usage.simulated else []
    blocks.append(summary(usage))
    for (headings, rows), names in ((group_table(usage), 1), (loan_table(usage), 2)):
        blocks += [table(headings, rows, format, range(names, len(headings)))] if rows else []
    headings, gaps = gap_table(usage, _MOST_GAPS)
    blocks += [table(headings, gaps, format, (2,))] if gaps else []
    return "\n\n".join(blocks)


def summary(usage: Usage) -> str:
    period = f"From {utc(usage.since)} to {utc(usage.until)}"
    if not usage.observed_hours:
        return f"{period}, nothing was observed. That takes runs that apply, at most 30m apart."
    return (
        f"{period}: {_hours(usage.observed_hours)} hours observed, "
        f"{_hours(usage.unobserved_hours)} not observed, {counted(usage.moves, 'move')}."
    )


def group_table(usage: Usage) -> Table:
    groups, _ = _totals(usage)
    used = {use.state for use in usage.uses}
    states = [state for state in dict.fromkeys((*CONDITIONS, *sorted(used))) if state in used]
    rows = [
        (name, *map(_hours, (t.node_hours, t.gpu_hours, *(t.states[state] for state in states))))
        for name, t in groups.items()
    ]
    return ("Group", "Node-hours", "GPU-hours", *map(str.title, states)), rows


def loan_table(usage: Usage) -> Table:
    _, loans = _totals(usage)
    rows = [
        (*pair, *map(_hours, (each.node_hours, each.gpu_hours, each.states["busy"])))
        for pair, each in loans.items()
    ]
    return ("Owner", "Lent to", "Node-hours", "GPU-hours", "Busy"), rows


def gap_table(usage: Usage, most: int) -> Table:
    """The longest, in order of time."""
    longest = sorted(usage.gaps, key=lambda gap: -gap.unobserved_hours)[:most]
    shown = {gap for gap in longest if gap.unobserved_hours >= _A_MINUTE}
    rows: list[tuple[str, ...]] = [
        (utc(gap.start), utc(gap.end), _hours(gap.unobserved_hours))
        for gap in usage.gaps
        if gap in shown
    ]
    rest = [gap.unobserved_hours for gap in usage.gaps if gap not in shown]
    if sum(rest) >= _A_MINUTE:
        rows.append((counted(len(rest), "shorter gap"), "", _hours(sum(rest))))
    return ("Not observed between", "and", "Hours"), rows


def _totals(usage: Usage) -> tuple[dict[str, _Total], dict[tuple[str, str], _Total]]:
    groups: dict[str, _Total] = defaultdict(_Total)
    loans: dict[tuple[str, str], _Total] = defaultdict(_Total)
    for use in sorted(usage.uses, key=lambda use: use.group is None):
        groups[use.group or "spare"].add(use)
        if use.owner and use.group not in (None, use.owner):
            loans[use.owner, str(use.group)].add(use)
    return groups, dict(sorted(loans.items()))


def _json(usage: Usage) -> str:
    def numbers(total: _Total) -> dict[str, object]:
        states = dict.fromkeys(CONDITIONS, 0.0) | total.states
        return {
            "node_hours": round(total.node_hours, 4),
            "gpu_hours": round(total.gpu_hours, 4),
            "states": {state: round(hours, 4) for state, hours in states.items()},
        }

    groups, loans = _totals(usage)
    return json_result(
        since=usage.since.isoformat(),
        until=usage.until.isoformat(),
        observed_hours=round(usage.observed_hours, 4),
        unobserved_hours=round(usage.unobserved_hours, 4),
        moves=usage.moves,
        groups={name: numbers(total) for name, total in groups.items()},
        loans=[{"owner": o, "borrower": b, **numbers(total)} for (o, b), total in loans.items()],
        gaps=[
            {
                "start": gap.start.isoformat(),
                "end": gap.end.isoformat(),
                "unobserved_hours": round(gap.unobserved_hours, 4),
            }
            for gap in usage.gaps
        ],
        damaged=usage.damaged,
        simulated=usage.simulated,
    )


def _csv(usage: Usage) -> str:
    """Unobserved time has a column of its own, so that no sum of node-hours takes it in."""
    text, period = io.StringIO(), (usage.since.isoformat(), usage.until.isoformat())
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(("since", "until", *Use._fields, "unobserved_hours"))
    for use in usage.uses:
        names = map(_cell, (use.group or "spare", use.owner or "", use.state))
        rows.writerow((*period, *names, f"{use.node_hours:.4f}", f"{use.gpu_hours:.4f}", ""))
    rows.writerow((*period, "", "", "unobserved", "", "", f"{usage.unobserved_hours:.4f}"))
    return text.getvalue().removesuffix("\n")


def _cell(text: str) -> str:
    """A spreadsheet would run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _hours(hours: float) -> str:
    return f"{hours:,.2f}" if 0 < hours < 0.1 else f"{hours:,.1f}"
