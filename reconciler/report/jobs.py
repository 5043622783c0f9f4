"""Lines that differ only in a job's id, folded as node names are."""

import re
from collections.abc import Hashable, Sequence

from reconciler.report.words import folded

_JOB = re.compile(r"\b(?:[Jj]ob|pod) ([^\s,;]*\d[^\s,;]*)")
_IDS_WIDTH = 40


def fold_jobs(lines: Sequence[tuple[Hashable, str]]) -> list[str]:
    """Each text, with the ids of all that are like it and have the same key."""
    alike: dict[tuple[Hashable, str, str], dict[str, str]] = {}
    for key, text in dict.fromkeys(lines):
        if found := _JOB.search(text):
            before, after = text[: found.start(1)], text[found.end(1) :]
            alike.setdefault((key, before, after), {})[found[1]] = text
    together: dict[tuple[Hashable, str], str] = {}
    for (key, before, after), texts in alike.items():
        if len(texts) > 1:
            line = before + folded(texts, _IDS_WIDTH) + after
            together |= {(key, text): line for text in texts.values()}
    return [together.get(line, line[1]) for line in lines]
