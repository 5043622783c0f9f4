"""The answer of `reconcile explain`, as text, JSON or Markdown."""

from collections.abc import Sequence
from dataclasses import asdict

from reconciler.model.explanation import Explanation, Fact
from reconciler.model.plan import Plan
from reconciler.report.json_result import json_result
from reconciler.report.tables import aligned, table
from reconciler.report.words import SIMULATED, escaped, markdown, printable

_UNITS = {"mib": "MiB", "s": "s"}


def render(plan: Plan, explanations: Sequence[Explanation], format: str) -> str:
    if format == "json":
        return json_result(
            time=plan.time.isoformat(),
            schedule=plan.schedule,
            simulated=plan.simulated,
            explanations=[asdict(each) for each in explanations],
        )
    view = _as_markdown if format == "markdown" else _as_text
    remarks = [f"The schedule {plan.schedule} is in force."] if plan.schedule else []
    remarks += [SIMULATED] if plan.simulated else []
    return "\n\n".join([*map(view, explanations), *(escaped(line, format) for line in remarks)])


def _as_text(explanation: Explanation) -> str:
    lines = [printable(explanation.summary)]
    lines += [f"  - {printable(reason)}" for reason in explanation.because]
    return "\n".join([*lines, "", *(f"  {line}" for line in aligned(_rows(explanation)))])


def _as_markdown(explanation: Explanation) -> str:
    reasons = "\n".join(f"- {markdown(reason)}" for reason in explanation.because)
    facts = table((explanation.kind.title(), explanation.name), _rows(explanation), "markdown")
    return "\n\n".join(filter(None, (f"### {markdown(explanation.summary)}", reasons, facts)))


def _rows(explanation: Explanation) -> list[tuple[str, str]]:
    return [
        (_label(name), _spelled(value))
        for name, value in explanation.facts.items()
        if value not in (None, ())
    ]


def _label(name: str) -> str:
    stem, _, ending = name.rpartition("_")
    return (f"{stem} ({_UNITS[ending]})" if ending in _UNITS else name).replace("_", " ")


def _spelled(value: Fact) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return value if isinstance(value, str) else f"{value:,.10g}"
