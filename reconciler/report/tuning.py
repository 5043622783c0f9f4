"""What a search found. The patch comes last: `git apply` and `patch` skip the text above it."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import PurePath

from reconciler.model.tuning import WORTHWHILE, Outcome, Tuning
from reconciler.model.words import counted
from reconciler.report.json_result import json_result
from reconciler.report.simulation.rows import score_cells, score_headings, setback, skipped_jobs
from reconciler.report.tables import table
from reconciler.report.words import markdown, printable

_OBJECTIVES = {
    "wait": "the mean wait",
    "p95": "the 95% wait",
    "slowdown": "the slowdown",
    "missed": "missed deadlines",
}


def render(tuning: Tuning, format: str) -> str:
    if format == "json":
        return json_result(simulated=True, **asdict(tuning)) + "\n"
    escape = markdown if format == "markdown" else printable
    headings = ("Part", "Policy", "Jobs", *score_headings(tuning.gpus), "Moves")
    changes = [(each.key, each.old, each.new) for each in tuning.changes]
    blocks = [
        "### reconcile tune" if format == "markdown" else "",
        "\n".join(map(escape, _preamble(tuning))),
        table(headings, _rows(tuning), format, range(2, len(headings))),
        table(("Setting", "Now", "Proposed"), changes, format) if changes else "",
        "\n".join(map(escape, _verdict(tuning))),
    ]
    text = "\n\n".join(filter(None, blocks)) + "\n"
    if not tuning.patch:
        return text
    if format != "markdown":
        return f"{text}\n{tuning.patch}"
    fence = max(["``", *re.findall("`+", tuning.patch)], key=len) + "`"
    return f"{text}\n{fence}diff\n{tuning.patch}{fence}\n"


def _preamble(tuning: Tuning) -> Iterator[str]:
    tried = f"{counted(tuning.trials, 'trial')} of {counted(len(tuning.settings), 'setting')}"
    trace = PurePath(tuning.trace).name
    yield f"Simulated: {tried} on the first two thirds of {trace}, with the seed {tuning.seed}."
    if tuning.out_of_time:
        yield "The time limit cut the search short, so another run may differ. See --time-limit."
    yield from skipped_jobs(tuning.skipped)


def _rows(tuning: Tuning) -> Iterator[list[str]]:
    def cells(outcome: Outcome) -> list[str]:
        scores = outcome.scores
        return [f"{scores.jobs:,}", *score_cells(scores, tuning.gpus), f"{outcome.moves:,}"]

    for name, part in (("first", tuning.seen), ("unseen", tuning.unseen)):
        yield [name, "now", *cells(part.present)]
        if part.tuned:
            yield [name, "tuned", *cells(part.tuned)]


def _verdict(tuning: Tuning) -> Iterator[str]:
    objective, unseen = _OBJECTIVES[tuning.objective], tuning.unseen
    if not unseen.tuned:
        yield f"Nothing beats {tuning.policy}: no trial cut {objective} by {WORTHWHILE:.0%}."
    elif tuning.rejected:
        yield (
            f"Nothing beats {tuning.policy}: some settings cut {objective} on the first part, "
            f"but on the unseen part {tuning.rejected}."
        )
    else:
        cut = 1 - unseen.tuned.cost(tuning.objective) / unseen.present.cost(tuning.objective)
        amount = "over 99%" if 0.99 < cut < 1 else f"{cut:.0%}"
        yield f"This patch cuts {objective} by {amount} on the unseen part."
        yield from (f"Worse: {setback(each)}" for each in tuning.worse)
