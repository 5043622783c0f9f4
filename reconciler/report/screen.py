"""What the reader's terminal can show."""

from typing import NamedTuple

_INDENT = 2
_NARROWEST_COLUMN = 25


class Screen(NamedTuple):
    color: bool = False
    width: int = 0
    """0 for a pipe or a file, where a line stays whole so that it can be searched."""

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
