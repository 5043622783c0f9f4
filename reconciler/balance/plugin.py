"""An algorithm plugin's answer, laid out one node at a time."""

from collections.abc import Mapping

from reconciler.model.algorithm import Counts

Line = tuple[str, str]
"""A group, and the region if the answer names one."""


def lines(answer: Counts) -> dict[Line, int]:
    return {
        (group, region): nodes
        for group, wanted in answer.items()
        for region, nodes in ({"": wanted} if isinstance(wanted, int) else wanted).items()
    }


def in_proportion(counts: Mapping[Line, int], most: int) -> list[Line]:
    """So that an answer that is too large is cut down evenly. No line gets more than `most`."""
    turns = [
        (nth / count, line)
        for line, count in counts.items()
        for nth in range(1, min(count, most) + 1)
    ]
    return [line for _, line in sorted(turns)]
