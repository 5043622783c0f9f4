"""Earlier runs: a list of them, or one in full."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import to_builtins

from reconciler.documents.journal import Entry, Ran
from reconciler.report.json_result import json_result
from reconciler.report.stuck import by_reason, stuck_lines
from reconciler.report.tables import table
from reconciler.report.words import SIMULATED, arrow, clipped, escaped, folded, printable

_UNFINISHED = "unfinished"
_PLUMBING = re.compile(r"(?:^rc_\w+\(\) \{\n(?:.*\n)*?\}\n)+", re.MULTILINE)
"""The service drivers' shell functions, which are the same in every run."""


def render_history(
    entries: Sequence[Entry],
    damaged: Sequence[str],
    format: str,
    *,
    node: str | None,
    in_full: bool,
    simulated: bool,
) -> str:
    if format == "json":
        runs = [_as_json(entry) for entry in entries]
        return json_result(runs=runs, damaged=damaged, simulated=simulated)
    if not entries:
        none = f"No recorded run has moved {node}." if node else "No run has been recorded."
        blocks = [escaped("No run was found in what can be read." if damaged else none, format)]
    elif in_full:
        blocks = [block for entry in entries for block in _in_full(entry, format)]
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
    details = _moves(entry)[:3] + [("", "", error) for error in (ended.errors[:1] if ended else [])]
    stuck = by_reason(ended.stuck if ended else ())
    details += [(folded(subjects, 40), "stuck", why) for why, subjects in list(stuck.items())[:3]]
    if len(began.moves) > 3 or len(stuck) > 3:
        details.append(("…", "", f"see `reconcile history --run {began.run}`"))
    for nodes, route, why in details or [("", "", "")]:
        yield (*head, nodes, route, clipped(why, 80))
        head = ("", "", "", "")


def _moves(entry: Entry) -> list[tuple[str, str, str]]:
    """A move that was planned but not done says so."""
    outcomes = entry.ended.outcomes if entry.ended else ()
    undone = {node: each.state for each in outcomes if each.state != "done" for node in each.nodes}
    rows = []
    for move in entry.began.moves:
        route = arrow(move.source, move.destination)
        states = Counter(undone[node] for node in move.nodes if node in undone)
        if left := ", ".join(f"{nodes:,} {state}" for state, nodes in sorted(states.items())):
            route += f" ({left})"
        rows.append((folded(move.nodes, 40), route, move.reason))
    return rows


def _in_full(entry: Entry, format: str) -> Iterator[str]:
    began, ended = entry.began, entry.ended
    facts = [
        ("time", f"{began.time:%Y-%m-%d %H:%M:%S} UTC"),
        ("actor", began.origin.actor),
        ("commit", began.origin.commit or "none"),
        ("command", " ".join(["reconcile", *began.origin.arguments])),
        ("policy", began.policy),
        ("status", ended.status if ended else _UNFINISHED),
        *(("error", error) for error in (ended.errors if ended else ())),
        *(("stuck", line) for line in stuck_lines(ended.stuck if ended else ())),
    ]
    yield table(("Run", ""), [("id", began.run), *facts], format)
    if began.moves:
        yield table(("Nodes", "Move", "Why"), _moves(entry), format)
    for action in entry.actions:
        if isinstance(action, Ran):
            hosts = folded(action.hosts, 60)
            yield escaped(f"on {hosts}, {action.label or 'ran'}: {action.result}", format)
            script = _PLUMBING.sub("# Shell functions: see --format json.\n", action.script)
            yield textwrap.indent("\n".join(map(printable, script.splitlines())), "    ")
        else:
            nodes, where = folded(action.nodes, 60), ", ".join(action.groups)
            yield escaped(f"{action.time:%H:%M:%S} {action.step} {nodes} ({where})", format)
    if ended and ended.outcomes:
        rows = [(folded(each.nodes, 40), each.state, each.detail) for each in ended.outcomes]
        yield table(("Nodes", "Outcome", ""), rows, format)
