"""The files of a playbook or a deploy, which are part of the policy's digest."""

import os
import re
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path

_LOADED_BY_CONVENTION = (
    *("roles", "tasks", "handlers", "templates", "files", "vars", "library", "filter_plugins"),
    *("group_vars", "host_vars", "group_data"),
)
_LONGEST_TEXT = 1 << 20
_NAME = re.compile(r"[\w./-]{1,200}")


def read_files(start: Path) -> tuple[str, frozenset[str]]:
    """Their digest and their words. Raises OSError for a file that can't be read.

    Not the whole folder, which may also hold the saved plan itself or a log.
    """
    base = start.parent
    start.open("rb").close()
    waiting = [start, *(path for name in _LOADED_BY_CONVENTION for path in _under(base / name))]
    digests: dict[str, str] = {}
    words: set[str] = set()
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if (name := os.path.relpath(path, base)) in digests:
            continue
        with path.open("rb") as file:
            head = file.read(_LONGEST_TEXT)
            file.seek(0)
            digests[name] = file_digest(file, "sha256").hexdigest()
        if b"\0" not in head:
            text = head.decode(errors="replace")
            words.update(re.findall(r"\w+", text))
            if path.suffix in (".yml", ".yaml", ".py") or path == start:
                waiting += _named_in(text, {path.parent, base, base.parent})
    return sha256(repr(sorted(digests.items())).encode()).hexdigest(), frozenset(words)


def _named_in(text: str, folders: set[Path]) -> Iterator[Path]:
    """The files, Python modules and roles that it refers to by a relative name."""
    for name in set(_NAME.findall(text)):
        if not name.startswith("/") and name.strip("./"):
            for folder in folders:
                paths = (folder / name, folder / f"{name.replace('.', '/').lstrip('/')}.py")
                yield from filter(os.path.isfile, paths)
                if "/" not in name:
                    yield from _under(folder / "roles" / name)


def _under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, paths)
