"""Reading ssh_config as OpenSSH does, in time that doesn't grow with the number of hosts in it.

paramiko's reader tries every block for every host, and gets Include and Match wrong. Match is left
to OpenSSH itself: see `SshConfig.exact`.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from reconciler.remote.faults import FaultError

Options = dict[str, list[str]]
"""The words of each option, by its name in lower case."""

_SYSTEM = Path("/etc/ssh/ssh_config")
_LINE = re.compile(r"\s*(\w+)(?:\s*=\s*|\s+)(\S.*?)\s*")
_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r"""(?:\\["'\\ ]|[^\s"']|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')+""")
_QUOTED = re.compile(r"""\\(["'\\ ])|(["'])((?:\\.|[^\\])*?)\2""")
_ESCAPED = re.compile(r"""\\(["'\\])""")
_MAX_DEPTH = 16
_ADD_UP = {"identityfile", "certificatefile"}
_PROXIES = {"proxyjump", "proxycommand"}
_EXPANDED = {"hostname", "user", "identityagent", "userknownhostsfile"}
_USED = {
    *_ADD_UP,
    *_PROXIES,
    *("hostname", "port", "user", "identitiesonly", "identityagent", "hostkeyalias"),
    *("userknownhostsfile", "globalknownhostsfile", "revokedhostkeys"),
    *("connecttimeout", "serveraliveinterval", "serveralivecountmax"),
}


def config_files(given: Path | None) -> list[Path]:
    if given:
        return [given]
    return [path for path in (Path.home() / ".ssh/config", _SYSTEM) if path.exists()]


def read_ssh_file(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FaultError("unreachable", f"can't read {path}: save it as UTF-8") from error
    except OSError as error:
        raise FaultError("unreachable", f"can't read {path}: {error.strerror}") from error


def portable_text(path: Path) -> str:
    """A file's text for use in another, where a relative Include would look in ~/.ssh."""

    def anchor(line: re.Match[str]) -> str:
        words = (word if word.startswith("~") else path.parent / word for word in _words(line[1]))
        return "Include " + " ".join(f'"{word}"' for word in words)

    text = read_ssh_file(path)
    return _INCLUDE.sub(anchor, text) if path == _SYSTEM else text


def matches(name: str, patterns: Iterable[str]) -> bool:
    """OpenSSH's pattern lists: `*`, `?` and `!`, with brackets as ordinary characters."""
    hits = [p for p in patterns if fnmatchcase(name, p.removeprefix("!").replace("[", "[[]"))]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text or "!" in text


def parse_options(text: str) -> Options:
    """The output of `ssh -G`, which quotes nothing and has expanded some options' tokens."""
    options = []
    for key, _, value in (line.partition(" ") for line in text.splitlines()):
        value = value.replace("%", "%%") if key in _EXPANDED else value
        options.append((key, value.split(" ") if key.endswith("knownhostsfile") else [value]))
    return _merge(options)


@dataclass(frozen=True, slots=True)
class _Block:
    conditions: tuple[Sequence[str], ...]
    """The patterns of its Host line, after those of the blocks that include its file."""
    options: list[tuple[str, list[str]]] = field(default_factory=list)


class SshConfig:
    def __init__(self, given: Path | None) -> None:
        self.exact = True
        """False if a setting that we use depends on something that only OpenSSH can work out."""
        self._blocks: list[_Block] = []
        self._named: dict[str, list[int]] = defaultdict(list)
        self._general: list[int] = []
        for path in config_files(given):
            self._read(path, _SYSTEM.parent if path == _SYSTEM else Path.home() / ".ssh", (), 0)

    def lookup(self, name: str) -> Options:
        named = self._named.get(name, [])
        options = []
        for index in sorted([*named, *self._general]):
            block = self._blocks[index]
            # The index has answered for a line of plain names, which may be thousands.
            conditions = block.conditions[:-1] if index in named else block.conditions
            if block.options and all(matches(name, patterns) for patterns in conditions):
                options += block.options
        return _merge(options)

    def _read(self, path: Path, base: Path, outer: tuple[Sequence[str], ...], depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise FaultError("unreachable", f"{path}: Include goes round in a circle")
        block = self._begin(outer)
        for key, words in _lines(read_ssh_file(path)):
            if key in ("host", "match"):
                block = self._begin((*outer, words if key == "host" else ()))
            elif key == "include":
                for included in _included(words, base):
                    self._read(included, base, block.conditions, depth + 1)
                block = self._begin(block.conditions)
            elif key == "canonicalizehostname":
                self.exact &= words == ["no"]
            elif key in _USED:
                self.exact &= all(block.conditions)
                block.options.append((key, words))

    def _begin(self, conditions: tuple[Sequence[str], ...]) -> _Block:
        patterns = conditions[-1] if conditions else ["*"]
        if any(map(is_pattern, patterns)):
            self._general.append(len(self._blocks))
        else:
            for name in patterns:
                self._named[name].append(len(self._blocks))
        self._blocks.append(_Block(conditions))
        return self._blocks[-1]


def _lines(text: str) -> Iterator[tuple[str, list[str]]]:
    for line in filter(None, map(_LINE.fullmatch, text.splitlines())):
        key = line[1].lower()
        if words := [line[2]] if key == "proxycommand" else _words(line[2]):
            yield key, words


def _words(text: str) -> list[str]:
    words = takewhile(lambda word: not word.startswith("#"), _WORD.findall(text))
    return [_QUOTED.sub(_unquoted, word) for word in words]


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or _ESCAPED.sub(r"\1", found[3])


def _included(patterns: Iterable[str], base: Path) -> Iterator[Path]:
    for pattern in patterns:
        paths = glob.glob(os.path.expanduser(pattern), root_dir=base)  # noqa: PTH111, PTH207
        yield from (base / path for path in sorted(paths) if (base / path).is_file())


def _merge(options: Iterable[tuple[str, list[str]]]) -> Options:
    """The first value wins, and so does the first of the two ways to name a proxy."""
    merged: Options = {}
    for key, words in options:
        if key in _ADD_UP:
            merged[key] = merged.get(key, []) + words
        elif key not in _PROXIES or _PROXIES.isdisjoint(merged):
            merged.setdefault(key, words)
    return merged
