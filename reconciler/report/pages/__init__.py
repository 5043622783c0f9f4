"""The status and the usage report, each as one HTML file with no script and no network."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from reconciler.model.conditions import CONDITIONS
from reconciler.model.overview import Overview
from reconciler.model.usage import Usage
from reconciler.report import usage as tables
from reconciler.report.pages.drawings import node_map, timeline
from reconciler.report.status.lines import GROUP_HEADINGS, facts, group_rows, sections
from reconciler.report.words import printable

_MOST_GAPS = 50
_MOST_MOVES = 100
_NAMED_UP_TO = 150
_LARGE_FROM = 2500


def status_page(overview: Overview, day: Usage | str, refresh_s: int | None = None) -> str:
    """`day` is the last day's usage, or why it could not be read."""
    size = len(overview.nodes)
    return _render(
        "status.html",
        overview=overview,
        facts=facts(overview),
        headings=GROUP_HEADINGS,
        groups=group_rows(overview),
        sections=sections(overview, _MOST_MOVES),
        map=node_map(overview),
        tiles="named" if size <= _NAMED_UP_TO else "small" if size < _LARGE_FROM else "tiny",
        timeline=None if isinstance(day, str) else timeline(day, list(overview.groups)),
        day=day,
        refresh_s=refresh_s,
    )


def usage_page(usage: Usage) -> str:
    return _render(
        "usage.html",
        usage=usage,
        summary=tables.summary(usage),
        groups=tables.group_table(usage),
        loans=tables.loan_table(usage),
        gaps=tables.gap_table(usage, _MOST_GAPS),
        timeline=timeline(usage, []),
    )


def _render(name: str, **values: object) -> str:
    return _environment().get_template(name).render(conditions=CONDITIONS, **values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
