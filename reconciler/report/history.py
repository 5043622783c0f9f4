"""Earlier runs: a list of them, or one in full."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from msgspec import to_builtins

from reconciler.documents.journal import Entry, Ran, Stepped
from reconciler.model.words import utc
from reconciler.report.jobs import fold_jobs
from reconciler.report.json_result import json_result
from reconciler.report.stuck import by_reason, stuck_lines
from reconciler.report.tables import table
from reconciler.report.words import SIMULATED, arrow_or_repair, clipped, escaped, folded, printable

_UNFINISHED = "unfinished"
_TYPED_WIDTH = 300


def render_history(
    entries: Sequence[Entry],
    damaged: Sequence[str],
    format: str,
    *,
    node: str | None,
    since: datetime | None,
    in_full: bool,
    scripts: bool,
    simulated: bool,
) -> str:
    if format == "json":
        runs = [_as_json(entry) for entry in entries]
        return json_result(runs=runs, damaged=damaged, simulated=simulated)
    if not entries:
        none = f"No recorded run has moved {node}" if node else "No run has been recorded"
        none += f" since {utc(since)}." if since else "."
        blocks = [escaped("No run was found in what can be read." if damaged else none, format)]
    elif in_full:
        blocks = [block for entry in entries for block in _in_full(entry, format, scripts)]
    else:
        rows = [row for entry in entries for row in _rows(entry)]
        blocks = [table(("Run", "Actor", "Commit", "Status", "Nodes", "Move", "Why"), rows, format)]
    return "\n\n".join([SIMULATED, *blocks] if simulated else blocks)


def _as_json(entry: Entry) -> dict[str, Any]:
    began, ended = entry.began, entry.ended
    return {
        "run": began.run,
        "time": to_builtins(began.time),
        **to_builtins(began.origin),
        "policy": began.policy,
        "undoes": began.undoes,
        "status": ended and ended.status,
        "moves": [
            {"from": m.source, "to": m.destination, "reason": m.reason, "nodes": m.nodes}
            for m in began.moves
        ],
        "actions": to_builtins(entry.actions),
        "outcomes": to_builtins(ended.outcomes if ended else []),
        "errors": ended.errors if ended else [],
        "stuck": to_builtins(ended.stuck if ended else []),
    }


def _rows(entry: Entry) -> Iterator[tuple[str, ...]]:
    began, ended = entry.began, entry.ended
    commit = began.origin.commit or ""
    short = commit[:8] + ("-dirty" if commit.endswith("-dirty") else "")
    head = (began.run, began.origin.actor, short, ended.status if ended else _UNFINISHED)
    moves = _moves(entry)
    details = moves[:3] + [("", "", error) for error in (ended.errors[:1] if ended else [])]
    stuck = by_reason(ended.stuck if ended else ())
    details += [(folded(subjects, 40), "stuck", why) for why, subjects in list(stuck.items())[:3]]
    if len(moves) > 3 or len(stuck) > 3:
        details.append(("…", "", f"see `reconcile history --run {began.run}`"))
    for nodes, route, why in details or [("", "", "")]:
        yield (*head, nodes, route, clipped(why, 80))
        head = ("", "", "", "")


def _moves(entry: Entry) -> list[tuple[str, str, str]]:
    """A move that was planned but not done says so."""
    outcomes = entry.ended.outcomes if entry.ended else ()
    undone = {node: each.state for each in outcomes if each.state != "done" for node in each.nodes}
    rows = []
    intents = [
        (arrow_or_repair(m.source, m.destination, m.cause), m.reason, m.nodes)
        for m in entry.began.moves
    ]
    for (route, reason), nodes in _together(intents).items():
        states = Counter(undone[node] for node in nodes if node in undone)
        if left := ", ".join(f"{count:,} {state}" for state, count in sorted(states.items())):
            route += f" ({left})"
        rows.append((folded(nodes, 40), route, reason))
    return rows


def _together(lines: Sequence[tuple[str, str, list[str]]]) -> dict[tuple[str, str], list[str]]:
    nodes: dict[tuple[str, str], list[str]] = {}
    for (key, _, names), text in zip(lines, fold_jobs([line[:2] for line in lines]), strict=True):
        nodes.setdefault((key, text), []).extend(names)
    return nodes


def _in_full(entry: Entry, format: str, scripts: bool) -> Iterator[str]:
    began, ended = entry.began, entry.ended
    facts = [
        ("time", f"{began.time:%Y-%m-%d %H:%M:%S} UTC"),
        ("actor", began.origin.actor),
        ("commit", began.origin.commit or "none"),
        ("command", " ".join(["reconcile", *began.origin.arguments])),
        ("policy", began.policy),
        *([("undoes", began.undoes)] if began.undoes else []),
        ("status", ended.status if ended else _UNFINISHED),
        *(("error", error) for error in (ended.errors if ended else ())),
        *(("stuck", line) for line in stuck_lines(ended.stuck if ended else ())),
    ]
    yield table(("Run", ""), [("id", began.run), *facts], format)
    if began.moves:
        yield table(("Nodes", "Move", "Why"), _moves(entry), format)
    yield from _actions(entry.actions, format, scripts)
    if ended and ended.outcomes:
        alike = _together([(each.state, each.detail, each.nodes) for each in ended.outcomes])
        rows = [(folded(nodes, 40), *outcome) for outcome, nodes in alike.items()]
        yield table(("Nodes", "Outcome", ""), rows, format)


def _actions(actions: Sequence[Stepped | Ran], format: str, scripts: bool) -> Iterator[str]:
    """A block for each step. Markdown needs a blank line before each piece of code."""
    steps: list[list[str]] = []
    for is_command, some in groupby(actions, key=lambda action: isinstance(action, Ran)):
        batch = list(some)
        for step in (each for each in batch if isinstance(each, Stepped)):
            nodes, where = folded(step.nodes, 60), ", ".join(step.groups)
            steps.append([escaped(f"{step.time:%H:%M:%S} {step.step} {nodes} ({where})", format)])
        if is_command:
            steps = steps or [[]]
            steps[-1] += _commands(
                [each for each in batch if isinstance(each, Ran)], format, scripts
            )
    return (("\n\n" if format == "markdown" else "\n").join(lines) for lines in steps)


def _commands(commands: Sequence[Ran], format: str, scripts: bool) -> Iterator[str]:
    hosts: dict[tuple[str, str], list[str]] = {}
    for ran in commands:
        hosts.setdefault((ran.script if scripts else _typed(ran), ran.result), []).extend(ran.hosts)
    for (script, result), names in hosts.items():
        yield "  " + escaped(f"on {folded(names, 60)}: {result}", format)
        yield textwrap.indent("\n".join(map(printable, script.splitlines())), "    ")


def _typed(ran: Ran) -> str:
    if ran.typed:
        return "\n".join(clipped(line, _TYPED_WIDTH) for line in ran.typed)
    if "\n" in ran.script.strip() or len(ran.script) > _TYPED_WIDTH:
        return f"# {ran.label or 'a script'} (-v shows the script)"
    return ran.script
