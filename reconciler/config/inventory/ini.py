"""The INI format."""

import re
import shlex

from reconciler.config.inventory.tree import Group, Tree
from reconciler.config.inventory.values import ENOUGH_MISTAKES, FROM_INI, Variable, Variables
from reconciler.model.errors import InputError, Mistake, did_you_mean

MAX_LINE = 65_536

SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$")
_CHILD = re.compile(r"([^:=\]\s]+)\s*(?:#.*)?$")
_NEEDS_SHELL_RULES = re.compile(r"[\"'#\\]")
_WORD = re.compile(r"""(?:[^\s"'#]|"[^"]*"|'[^']*')+|#.*|["']""")
_QUOTED = re.compile(r"""(["']).*?\1""")
_KINDS = ("hosts", "children", "vars")


def read_ini(text: str, source: str, tree: Tree) -> None:
    reader = _Reader(source, tree)
    mistakes = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip()
        if not line or line[0] in "#;":
            continue
        try:
            reader.read(line, number)
        except ValueError as error:
            mistakes.append(Mistake(source, number, str(error)))
            if len(mistakes) == ENOUGH_MISTAKES:
                raise InputError(*mistakes) from None
    if mistakes := sorted(mistakes + reader.undeclared(), key=lambda mistake: mistake.line or 0):
        raise InputError(*mistakes)


class _Reader:
    def __init__(self, source: str, tree: Tree) -> None:
        self._source, self._tree = source, tree
        self._group, self._kind = tree.groups["ungrouped"], "hosts"
        # A group may be named before its section. Each mention waits here, with its parent if any.
        self._awaited: dict[str, list[tuple[Group | None, int]]] = {}

    def read(self, line: str, number: int) -> None:
        if len(line) > MAX_LINE:
            raise ValueError(f"a line may have {MAX_LINE:,} characters at most.")
        if line[0] == "[" and (section := SECTION.match(line)):
            self._begin(section[1], section[2] or "hosts", number)
        elif line[0] == "[" and line[-1] == "]":
            self._kind = "broken"
            raise ValueError("a section is [group], [group:children] or [group:vars], no spaces.")
        elif self._kind == "hosts":
            self._host(line, number)
        elif self._kind == "children":
            self._child(line, number)
        elif self._kind == "vars":
            self._variable(line, number)

    def undeclared(self) -> list[Mistake]:
        declared = self._tree.groups.keys() - self._awaited.keys()
        return [
            Mistake(
                self._source,
                mentions[0][1],
                f"there is no section [{name}] or [{name}:children].{did_you_mean(name, declared)}",
            )
            for name, mentions in list(self._awaited.items())[:ENOUGH_MISTAKES]
        ]

    def _begin(self, name: str, kind: str, number: int) -> None:
        self._kind = kind
        if kind not in _KINDS:
            hint = did_you_mean(kind.lower(), _KINDS) or ' Use "children" or "vars".'
            raise ValueError(f'unknown kind of section "{kind}".{hint}')
        if kind == "vars" and name not in self._tree.groups:
            self._awaited.setdefault(name, []).append((None, number))
        self._group = self._tree.group(name)
        if kind != "vars":
            for parent, line in self._awaited.pop(name, ()):
                if parent:
                    parent.adopt(self._group, self._source, line)

    def _host(self, line: str, number: int) -> None:
        entry, *settings = _words(line) if _NEEDS_SHELL_RULES.search(line) else line.split()
        if "=" in entry:
            raise ValueError(
                f"name=value must follow a host, or be under [{self._group.name}:vars]."
            )
        variables: Variables = {}
        for place, setting in enumerate(settings, start=2):
            name, equals, text = setting.partition("=")
            if not equals:
                # No word is shown, since any may be part of a password.
                raise ValueError(
                    f"word {place} is not name=value. Write one host a line, with no spaces "
                    'around "=", and quote a value that has spaces.'
                )
            variables[name] = Variable(FROM_INI, text, self._source, number)
        self._tree.add_entry(self._group, entry, variables, self._source, number)

    def _child(self, line: str, number: int) -> None:
        if not (match := _CHILD.match(line)):
            raise ValueError(f"under [{self._group.name}:children], write one group's name a line.")
        if child := self._tree.groups.get(match[1]):
            self._group.adopt(child, self._source, number)
        else:
            self._awaited.setdefault(match[1], []).append((self._group, number))

    def _variable(self, line: str, number: int) -> None:
        name, equals, text = line.partition("=")
        if not equals:
            raise ValueError(f"under [{self._group.name}:vars], write name=value.")
        self._group.set({name.strip(): Variable(FROM_INI, text.strip(), self._source, number)})


def _words(line: str) -> list[str]:
    """As a shell splits them. shlex is ten times as slow, so it gets only the hard lines."""
    words = _WORD.findall(line)
    if "\\" not in line and '"' not in words and "'" not in words:
        return [_QUOTED.sub(_inside, word) for word in words if word[0] != "#"]
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        raise ValueError("a quote is not closed, or a backslash ends the line.") from None


def _inside(quoted: re.Match[str]) -> str:
    return quoted[0][1:-1]
