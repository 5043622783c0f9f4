"""A plan for a pull request."""

from collections.abc import Sequence

from reconciler.model.run import Run
from reconciler.report.plan.remarks import IN_FULL, more, plan_remarks, preamble, remarks, verdict
from reconciler.report.plan.rows import Rows, group_table, outcome_rows, plan_rows
from reconciler.report.tables import table
from reconciler.report.words import folded, markdown

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_MOST_ROWS = 60
_MOST_REMARKS = 10
_NAMES_WIDTH = 200


def render_markdown(run: Run) -> str:
    plan = run.plan
    found = [*plan_remarks(plan, _MOST_REMARKS), *remarks("error", run.errors, _MOST_REMARKS)]
    groups, left_out = group_table(plan, _MOST_ROWS, "markdown")
    # What matters most comes first, since the end may be cut.
    blocks = [
        f"### reconcile: {run.status}",
        *map(markdown, preamble(plan)),
        verdict(run),
        "\n".join(f"- **{kind.title()}:** {markdown(message)}" for kind, message in found),
        groups,
        *more(left_out, "group"),
        *_rows("Outcome", [outcome_rows(run, _MOST_ROWS)]),
        *_rows("Change", plan_rows(plan, _MOST_ROWS)),
    ]
    text = "\n\n".join(filter(None, blocks))
    if len(text) <= MAX_CHARACTERS:
        return text
    return text[:MAX_CHARACTERS].rpartition("\n")[0] + f"\n\n… and more. {IN_FULL}"


def _rows(heading: str, sections: Sequence[Rows]) -> list[str]:
    cells = [
        (row.label, folded(row.nodes, _NAMES_WIDTH), f"{len(row.nodes):,}", row.detail, row.reason)
        for section in sections
        for row in section.shown
    ]
    text = table((heading, "Nodes", "Count", "How", "Why"), cells, "markdown", numeric=(2,))
    return [text, *more(sum(section.left_out for section in sections), "node")] if cells else []
