"""What the reader's terminal can show."""

from typing import NamedTuple

_INDENT = 2
_NARROWEST_COLUMN = 25
_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = 1, 2, 31, 32, 33, 36
_COLORS = {
    "heading": _BOLD,
    **dict.fromkeys(("move", "steps", "planned", "lent", "maintenance"), _CYAN),
    "done": _GREEN,
    "held": _DIM,
    "prepared": _DIM,
    **dict.fromkeys(("failed", "error", "refused", "stuck", "quarantined"), _RED),
    **dict.fromkeys(("deferred", "unknown", "waiting", "queued", "yielded", "note"), _YELLOW),
}


class Screen(NamedTuple):
    color: bool = False
    width: int = 0
    """0 for a pipe or a file, where a line stays whole so that it can be searched."""
    height: int = 0

    def paint(self, text: str, kind: str) -> str:
        return f"\x1b[{_COLORS[kind]}m{text}\x1b[0m" if self.color else text

    def wrap(self, line: str, hang: int = _INDENT) -> str:
        """Between words. What starts in the column `hang` stays in it, or else goes underneath."""
        if not self.width or len(line) <= self.width:
            return line
        from textwrap import fill

        above = ""
        if hang > max(self.width - _NARROWEST_COLUMN, _INDENT):
            above, line, hang = f"{line[:hang].rstrip()}\n", " " * _INDENT + line[hang:], _INDENT
        indent = " " * hang
        text = fill(
            line,
            self.width,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return (above + text).rstrip()


PLAIN = Screen()
