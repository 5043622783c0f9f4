"""The status for a terminal, where it fits one screen at any size, and for Markdown."""

from collections.abc import Sequence

from reconciler.model.overview import Overview
from reconciler.report.screen import Screen
from reconciler.report.status.lines import GROUP_HEADINGS, Line, facts, group_rows, sections
from reconciler.report.tables import aligned, table
from reconciler.report.words import clipped, markdown, printable

_HEIGHT = 24
_MOST_IN_MARKDOWN = 40
_DETAIL_WIDTH = 240
_NUMBERS = (1, 2, 3, 4, 5)


def render_text(overview: Overview, screen: Screen) -> str:
    room = max(screen.height, _HEIGHT) - 1
    rows, found = group_rows(overview), list(sections(overview, room // 2).values())
    # No more can be shown, so no more are laid out, and they don't widen the columns.
    first = [lines[:room] for lines in found]
    laid_out = iter(_laid_out([line for lines in first for line in lines], screen))
    parts = [[next(laid_out) for _ in lines] for lines in first]
    rows = _by_interest(rows, overview)
    head, *groups = (
        screen.wrap(line)
        for line in table(GROUP_HEADINGS, rows[:room], "text", _NUMBERS).split("\n")
    )
    title = screen.wrap(printable(" · ".join([overview.status, *facts(overview)])))
    fixed = _height(title) + _height(head) + 2
    kept, *shown = _share([groups, *parts], [len(rows), *map(len, found)], room - fixed)

    text = [screen.paint(title, "heading")]
    if rows:
        text += ["", screen.paint(head, "heading"), *groups[:kept]]
        text += [f"… and {len(rows) - kept:,} more groups"] if kept < len(rows) else []
    text += [""] if found else []
    for lines, part, count in zip(found, parts, shown, strict=True):
        for line, words in zip(lines[:count], part, strict=False):
            text.append(screen.paint(line.kind, line.kind) + words[len(line.kind) :])
        text += _more(lines[count:])
    return "\n".join(text)


def render_markdown(overview: Overview) -> str:
    rows = group_rows(overview)
    blocks = [f"### reconcile: {overview.status}", ", ".join(map(markdown, facts(overview)))]
    blocks += [table(GROUP_HEADINGS, rows, "markdown", _NUMBERS)] if rows else []
    for title, lines in sections(overview, _MOST_IN_MARKDOWN).items():
        cells = [
            (*line[:3], clipped(line.detail, _DETAIL_WIDTH)) for line in lines[:_MOST_IN_MARKDOWN]
        ]
        blocks += [table((title, "For", "", ""), cells, "markdown"), *_more(lines[len(cells) :])]
    return "\n\n".join(blocks)


def _by_interest(rows: list[tuple[str, ...]], overview: Overview) -> list[tuple[str, ...]]:
    """In the policy's order while they are few, and else the longest wait first."""
    waits = {name: group.oldest_wait_s or 0 for name, group in overview.groups.items()}
    return rows if len(rows) <= _HEIGHT // 3 else sorted(rows, key=lambda r: -waits.get(r[0], 0))


def _laid_out(lines: Sequence[Line], screen: Screen) -> list[str]:
    heads = aligned([(line.kind, line.age, "|") for line in lines], numeric=(1,))
    texts = ("  ".join(filter(None, (line.what, line.detail))) for line in lines)
    return [
        screen.wrap(head[:-1] + clipped(printable(text), _DETAIL_WIDTH), hang=len(head) - 1)
        for head, text in zip(heads, texts, strict=True)
    ]


def _share(parts: Sequence[Sequence[str]], totals: Sequence[int], room: int) -> list[int]:
    """How many entries of each part fit. They take turns, and one that is cut needs a line."""
    shown, room = [0] * len(parts), room - sum(map(bool, totals))
    for turn in range(max(map(len, parts))):
        for index, part in enumerate(parts):
            if shown[index] == turn < len(part):
                needed = _height(part[turn]) - (turn + 1 == totals[index])
                if needed <= room:
                    shown[index], room = turn + 1, room - needed
    return shown


def _height(text: str) -> int:
    return text.count("\n") + 1


def _more(lines: Sequence[Line]) -> list[str]:
    if not lines:
        return []
    kinds = {line.kind for line in lines}
    which = f" {kinds.pop()}" if len(kinds) == 1 else ""
    return [f"… and {sum(line.size for line in lines):,} more{which}: see --format json"]
