"""A backtest as one HTML file that needs no network."""

from collections.abc import Iterator
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from reconciler.model.backtest import Backtest
from reconciler.report.simulation import charts, rows

_MOST_USERS = 200


def render_page(backtest: Backtest) -> str:
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    return template.render(
        preamble=rows.preamble(backtest),
        warnings=rows.warnings(backtest),
        remarks=rows.remarks(backtest),
        colours=charts.colours(backtest),
        comparison=rows.comparison(backtest),
        groups=_groups(backtest),
        users=rows.by_user(backtest, _MOST_USERS),
        waits=charts.waits(backtest),
        queue_depth=charts.queue_depth(backtest),
        nodes_per_group=charts.nodes_per_group(backtest),
        plotly=get_plotlyjs(),
    )


def _groups(backtest: Backtest) -> rows.Table:
    headings = ("Group", "Policy", "Jobs", *rows.score_headings(backtest.gpus), "Moves in")
    return rows.Table("", headings, list(_group_rows(backtest)))


def _group_rows(backtest: Backtest) -> Iterator[tuple[str, ...]]:
    for group in dict.fromkeys(name for each in backtest.results.values() for name in each.groups):
        label = group
        for name, result in backtest.results.items():
            if scores := result.groups.get(group):
                moves = f"{result.traffic_into[group].moves:,}"
                cells = rows.score_cells(scores, backtest.gpus)
                yield label, name, f"{scores.jobs:,}", *cells, moves
                label = ""
