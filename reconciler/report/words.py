"""Other people's text made harmless for a terminal or for Markdown, and numbers put in words."""

import re
from collections.abc import Iterable

from reconciler.model.names import fold

SIMULATED = "This cluster is simulated."

_PLAIN = re.compile(r"""(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ,;%()'"/=+?→…×-]|[.:](?![/a-zA-Z_]))*""")
_NAMES = re.compile(r"[\w.,…\[\]-]+")
_MARKUP = re.compile(r"[][\\`*_~<>&|!$:@#]|(?<=www)\.")
_REPAIRS = {
    "files": "new files",
    "cancel": "undrain",
    "settle": "mend",
    "manual": "remove",
    "prepare": "cutoff",
    "maintenance": "maintenance",
    "steps": "steps",
    "power_off": "power off",
    "power_on": "power on",
}


def printable(text: str) -> str:
    """On one line, and with nothing in it that a terminal would obey."""
    if text.isprintable():
        return text
    spaced = re.sub(r"[\t\r\n]+", " ", text)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in spaced)


def markdown(text: str) -> str:
    """For a table's cell or the rest of a line. In <code> a forge links and notifies nothing."""
    text = printable(text)
    if _PLAIN.fullmatch(text):
        return text
    if _NAMES.fullmatch(text):
        return f"`{text}`"
    return f"<code>{_MARKUP.sub(lambda found: f'&#{ord(found[0])};', text)}</code>"


def escaped(text: str, format: str) -> str:
    return markdown(text) if format == "markdown" else printable(text)


def arrow(source: str | None, destination: str | None) -> str:
    return f"{source or 'spare'} → {destination or 'spare'}"


def arrow_or_repair(source: str | None, destination: str | None, cause: str) -> str:
    if source != destination:
        return arrow(source, destination)
    return f"{source or 'spare'}: {_REPAIRS.get(cause, 'stays')}"


def clipped(text: str, width: int) -> str:
    """Cut between two words, unless that would lose much."""
    if len(text) <= width:
        return text
    space = text.rfind(" ", width * 3 // 4, width)
    return f"{text[: space if space > 0 else width - 1]}…"


def folded(names: Iterable[str], width: int) -> str:
    """Cut between two names or ranges, so that no part reads as another node's name."""
    text = fold(names)
    if len(text) <= width or "," not in text:
        return text
    kept = text[: max(text.rfind(",", 0, width - 2), text.index(",")) + 1]
    return f"{kept}…]" if kept.count("[") > kept.count("]") else f"{kept}…"


def age(seconds: float) -> str:
    """Its two largest units, such as `3h20m`."""
    minutes, hours, days = (int(seconds // unit) for unit in (60, 3600, 86400))
    if days:
        return f"{days}d{hours % 24}h" if hours % 24 else f"{days}d"
    if hours:
        return f"{hours}h{minutes % 60:02}m" if minutes % 60 else f"{hours}h"
    return f"{minutes}m" if minutes else f"{int(seconds)}s"
