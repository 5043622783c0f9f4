"""Plotly figures of a backtest, as the JSON that plotly.js draws."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import cycle
from typing import Any

from reconciler.model.backtest import (
    ACTUAL,
    CURRENT,
    FIXED,
    MERGED,
    THRESHOLD,
    Backtest,
    Result,
    Timeline,
)
from reconciler.report.simulation.rows import lasting
from reconciler.report.words import printable

Figure = dict[str, Any]

# Okabe and Ito's colours, and Paul Tol's muted ones: both suit colour-blind readers.
_POLICY_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_GROUP_COLOURS = ("#6699cc", "#ddcc77", "#44aa99", "#cc6677", "#aa4499", "#999933", "#332288")
_REFERENCES = {
    CURRENT: ("#882255", "dash"),
    ACTUAL: ("#882255", "dot"),
    FIXED: ("#8c959f", "solid"),
    THRESHOLD: ("#999933", "dash"),
    MERGED: ("#1f2328", "dot"),
}
_WAIT_TICKS = (1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400)
_GRID = {"gridcolor": "#eaeef2", "zeroline": False, "automargin": True}


def colours(backtest: Backtest) -> dict[str, str]:
    policies = [name for name in backtest.results if name not in _REFERENCES]
    references = {name: colour for name, (colour, _) in _REFERENCES.items()}
    return dict(zip(policies, cycle(_POLICY_COLOURS))) | references


def waits(backtest: Backtest) -> Figure:
    """A log axis has no zero, so jobs that start at once stand at one second."""
    lines = []
    for name, result, style in _styled(backtest):
        quantiles = result.wait_quantiles_s
        lines.append(
            style
            | {
                "x": [max(wait, 1) for wait in quantiles],
                "y": [index / (len(quantiles) - 1) for index in range(len(quantiles))],
                "text": list(map(lasting, quantiles)),
                "hovertemplate": "%{y:.1%} within %{text}",
                "name": _text(name),
            }
        )
    ticks = {"tickvals": _WAIT_TICKS, "ticktext": list(map(lasting, _WAIT_TICKS))}
    y = {"tickformat": ".0%", "title": {"text": "Jobs started"}}
    return _figure(lines, {"type": "log", **ticks}, y, "closest")


def queue_depth(backtest: Backtest) -> Figure:
    lines = [
        style
        | _times(result.timeline)
        | {
            "y": [
                round(sum(each), 2) for each in zip(*result.timeline.queued.values(), strict=True)
            ],
            "name": _text(name),
        }
        for name, result, style in _styled(backtest)
    ]
    y = {"title": {"text": "Jobs waiting"}, "rangemode": "tozero"}
    return _figure(lines, {"type": "date"}, y, "x unified")


def nodes_per_group(backtest: Backtest) -> dict[str, Figure]:
    """One figure for each policy, in which a group keeps its colour."""
    groups = dict.fromkeys(g for each in backtest.results.values() for g in each.timeline.nodes)
    palette = dict(zip(groups, cycle(_GROUP_COLOURS)))
    return {
        name: _stacked(result.timeline, palette)
        for name, result in backtest.results.items()
        if name not in _REFERENCES
    }


def _stacked(timeline: Timeline, palette: Mapping[str, str]) -> Figure:
    areas = [
        _times(timeline)
        | {
            "y": sizes,
            "name": _text(group),
            "mode": "lines",
            "stackgroup": "nodes",
            "line": {"width": 0, "color": palette[group]},
            "fillcolor": palette[group],
        }
        for group, sizes in timeline.nodes.items()
    ]
    return _figure(areas, {"type": "date"}, {"title": {"text": "Nodes"}}, "x unified")


def _styled(backtest: Backtest) -> Iterable[tuple[str, Result, Figure]]:
    """References first, so that policies are drawn over them."""
    palette = colours(backtest)
    for rank, (name, result) in reversed(list(enumerate(backtest.results.items()))):
        _, dash = _REFERENCES.get(name, ("", "solid"))
        line = {"color": palette[name], "dash": dash, "width": 1.5 if name in _REFERENCES else 2}
        yield name, result, {"mode": "lines", "line": line, "legendrank": rank}


def _times(timeline: Timeline) -> Figure:
    return {"x0": f"{timeline.start:%Y-%m-%d %H:%M:%S}", "dx": timeline.step_s * 1000}


def _figure(data: list[Figure], x: Figure, y: Figure, hover: str) -> Figure:
    layout = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2328"},
        "margin": {"l": 56, "r": 12, "t": 30, "b": 30},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
        "hovermode": hover,
        "xaxis": _GRID | x,
        "yaxis": _GRID | y,
    }
    return {"data": data, "layout": layout}


def _text(name: str) -> str:
    """Plotly reads tags and links in a name."""
    return escape(printable(name), quote=False)
