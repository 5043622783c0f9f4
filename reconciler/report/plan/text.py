"""A plan for a terminal."""

from collections.abc import Iterable, Sequence

from reconciler.model.plan import Plan
from reconciler.model.run import Run
from reconciler.report.plan.remarks import (
    Remark,
    more,
    plan_remarks,
    preamble,
    refusal_remarks,
    remarks,
    tally,
    verdict,
)
from reconciler.report.plan.rows import Rows, group_table, outcome_rows, plan_rows
from reconciler.report.screen import PLAIN, Screen
from reconciler.report.stuck import stuck_lines
from reconciler.report.tables import aligned
from reconciler.report.words import folded, printable

_MOST_ROWS = 16
_MOST_REMARKS = 8
_NAMES_WIDTH = 48


def render_text(run: Run, *, screen: Screen) -> str:
    return _paragraphs([*_proposal(run.plan, screen), *_closing(run, screen)])


def render_proposal(plan: Plan, *, screen: Screen = PLAIN) -> str:
    """The plan as it is shown before it is applied."""
    return _paragraphs([*_proposal(plan, screen), [screen.paint(tally(plan), "heading")]])


def render_outcomes(run: Run, proposed: Plan, *, screen: Screen = PLAIN) -> str:
    """What follows a proposal once it has been applied."""
    known = set(proposed.stuck)
    since = [refusal for refusal in run.plan.refusals if refusal not in proposed.refusals]
    stuck = stuck_lines(each for each in run.plan.stuck if each not in known)
    new = [*remarks("stuck", stuck, _MOST_REMARKS), *refusal_remarks(since, _MOST_REMARKS)]
    return "\n" + _paragraphs(_closing(run, screen, new))


def _proposal(plan: Plan, screen: Screen) -> list[list[str]]:
    return [
        [printable(line) for line in preamble(plan)],
        _groups(plan, screen),
        _rows(plan_rows(plan, _MOST_ROWS), screen),
        _remarks(plan_remarks(plan, _MOST_REMARKS), screen),
    ]


def _closing(run: Run, screen: Screen, new: Sequence[Remark] = ()) -> list[list[str]]:
    return [
        _rows([outcome_rows(run, _MOST_ROWS)], screen),
        _remarks(new, screen),
        _remarks(remarks("error", run.errors, _MOST_REMARKS), screen),
        [screen.paint(verdict(run), "heading")],
    ]


def _groups(plan: Plan, screen: Screen) -> list[str]:
    text, left_out = group_table(plan, _MOST_ROWS, "text")
    heading, *lines = text.split("\n")
    return [screen.paint(heading, "heading"), *lines, *more(left_out, "group")] if text else []


def _rows(sections: Sequence[Rows], screen: Screen) -> list[str]:
    rows = [row for section in sections for row in section.shown]
    digits = max((len(f"{len(row.nodes):,}") for row in rows), default=0)
    cells = [
        (
            row.label,
            folded(row.nodes, _NAMES_WIDTH),
            f"{len(row.nodes):{digits},} {row.detail}",
            row.reason,
        )
        for row in rows
    ]
    pending, lines = iter(aligned(cells, gap=3)), []
    for section in sections:
        for row in section.shown:
            line, width = next(pending), len(printable(row.label))
            line = screen.wrap(line, hang=len(line) - len(printable(row.reason).rstrip()))
            lines.append(screen.paint(line[:width], row.kind) + line[width:])
        lines += more(section.left_out, "node")
    return lines


def _remarks(found: Iterable[Remark], screen: Screen) -> list[str]:
    lines = []
    for kind, message in found:
        first, *rest = map(printable, message.split("\n"))
        label = f"{kind}:"
        lines.append(screen.paint(label, kind) + screen.wrap(f"{label} {first}")[len(label) :])
        lines += [screen.wrap(f"  {line}") for line in rest]
    return lines


def _paragraphs(blocks: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)
