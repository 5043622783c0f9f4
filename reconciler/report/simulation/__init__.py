"""A backtest for a terminal, a pull request, a program or a browser."""

from dataclasses import asdict, fields

from reconciler.model.backtest import Backtest, Result
from reconciler.report.json_result import json_result
from reconciler.report.simulation.rows import (
    Table,
    by_group,
    by_user,
    comparison,
    preamble,
    remarks,
    warnings,
)
from reconciler.report.tables import table
from reconciler.report.words import markdown, printable

_MOST_GROUPS = 12
_MOST_USERS = 10


def render(backtest: Backtest, format: str) -> str:
    return {"text": _text, "markdown": _markdown, "json": _json}[format](backtest)


def _text(backtest: Backtest) -> str:
    tables = comparison(backtest), by_group(backtest, _MOST_GROUPS)
    blocks = [
        preamble(backtest, printable),
        *(_parts(each, "text") for each in tables),
        map(printable, warnings(backtest)),
        map(printable, remarks(backtest)),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _markdown(backtest: Backtest) -> str:
    tables = comparison(backtest), by_group(backtest, _MOST_GROUPS), by_user(backtest, _MOST_USERS)
    blocks = [
        "### reconcile simulate",
        " ".join(preamble(backtest, markdown)),
        *(part for each in tables for part in _parts(each, "markdown")),
        *(f"**{markdown(warning)}**" for warning in warnings(backtest)),
        "\n".join(f"- {markdown(remark)}" for remark in remarks(backtest)),
    ]
    return "\n\n".join(blocks)


def _parts(content: Table, format: str) -> list[str]:
    body = table(content.headings, content.rows, format, range(1, len(content.headings)))
    return list(filter(None, (content.title, body, content.more)))


def _json(backtest: Backtest) -> str:
    document = {each.name: getattr(backtest, each.name) for each in fields(backtest)}
    document["results"] = {name: _result(result) for name, result in backtest.results.items()}
    document["threshold"] = asdict(backtest.threshold)
    return json_result(simulated=True, **document)


def _result(result: Result) -> dict[str, object]:
    return {
        **asdict(result.scores),
        **asdict(result.traffic),
        "plans": result.plans,
        "worse": list(map(asdict, result.worse)),
        **({"power": asdict(result.power)} if result.power else {}),
        "groups": {
            name: asdict(scores) | asdict(result.traffic_into[name])
            for name, scores in result.groups.items()
        },
        "users": {name: asdict(scores) for name, scores in result.users.items()},
    }
