"""What `reconcile validate` found."""

from collections.abc import Sequence
from dataclasses import asdict

from reconciler.model.errors import Mistake
from reconciler.model.policy import Policy
from reconciler.model.words import counted
from reconciler.report.json_result import json_result
from reconciler.report.words import SIMULATED, clipped, escaped, markdown

_MOST_SHOWN = 50


def render_valid(
    policy: Policy, nodes: int, simulated: bool, notes: Sequence[str], format: str
) -> str:
    counts = {
        "node": nodes,
        "group": len(policy.groups),
        "pool": len(policy.pools),
        "schedule": len(policy.schedules),
    }
    if format == "json":
        sizes = {f"{noun}s": number for noun, number in counts.items()}
        return json_result(valid=True, mistakes=[], **sizes, simulated=simulated, notes=notes)
    sizes_in_words = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
    verdict = f"{escaped(policy.source, format)} is valid: {sizes_in_words}."
    verdict += f" {SIMULATED}" if simulated else ""
    return "\n\n".join(
        [verdict, *(f"note: {escaped(note, format)}" for note in notes[:_MOST_SHOWN])]
    )


def render_mistakes(mistakes: Sequence[Mistake], format: str) -> str:
    """As JSON or Markdown."""
    if format == "json":
        return json_result(valid=False, mistakes=[asdict(mistake) for mistake in mistakes])
    lines = [f"- {markdown(clipped(str(mistake), 300))}" for mistake in mistakes[:_MOST_SHOWN]]
    return "\n".join([f"### reconcile: {counted(len(mistakes), 'mistake')}", "", *lines])
