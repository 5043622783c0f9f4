"""Tables for a terminal and for Markdown. Every cell is escaped here."""

from collections.abc import Collection, Iterable, Sequence

from reconciler.report.words import markdown, printable


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    format: str = "text",
    numeric: Collection[int] = (),
) -> str:
    """The columns whose indexes are in `numeric` align right."""
    if format != "markdown":
        return "\n".join(aligned([[heading.upper() for heading in headings], *rows], numeric))
    rule = ["---:" if index in numeric else "---" for index in range(len(headings))]
    head, *body = ([markdown(cell) for cell in row] for row in (headings, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))


def aligned(
    rows: Iterable[Sequence[str]], numeric: Collection[int] = (), gap: int = 2
) -> list[str]:
    """A line for each row."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    signs = [">" if index in numeric else "<" for index in range(len(widths))]
    line = (" " * gap).join(f"{{:{s}{width}}}" for s, width in zip(signs, widths, strict=True))
    return [line.format(*row).rstrip() for row in cells]
