"""Telling what kind of source each file is, and reading it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from reconciler.config.inventory.files import Files
from reconciler.config.inventory.ini import SECTION, read_ini
from reconciler.config.inventory.tree import Tree
from reconciler.config.inventory.values import VAULT_HEADER
from reconciler.model.errors import InputError, Mistake

DATA_SUFFIXES = (".yml", ".yaml", ".json")

_NOT_SOURCES = ("group_vars", "host_vars", "vars_plugins")
_LEFTOVERS = (".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".orig", ".retry")
_IGNORED = (*_LEFTOVERS, ".md", ".txt", ".rst", ".cfg")
_FIRST_LINE = re.compile(r"^[ \t]*([^\s#;].*)", re.MULTILINE)
_STARTS_AS_DATA = re.compile(r"---|%YAML|\{|[^\s=\[]*[^\s=:]:(\s|$)")


class NeedsAnsibleError(InputError):
    def __init__(self, path: Path, need: str) -> None:
        super().__init__(Mistake(str(path), None, f"{need} needs ansible-inventory."))
        self.source, self.need = str(path), need


def read_sources(paths: Sequence[Path], files: Files) -> Tree:
    tree = Tree()
    mistakes: list[Mistake] = []
    for path in paths:
        found = list(files.walk(path, _is_source))
        if not found:
            mistakes.append(Mistake(str(path), None, "this folder has no inventory file."))
        for file in found:
            try:
                _read_source(file, files, tree)
            except NeedsAnsibleError:
                raise
            except InputError as error:
                mistakes += error.mistakes
    if mistakes:
        raise InputError(*mistakes)
    return tree


def read_through_ansible(paths: Sequence[Path], cause: NeedsAnsibleError) -> Tree:
    """All of the sources, since a plugin such as `constructed` builds on those before it."""
    from reconciler.config.inventory.programs import ask_ansible
    from reconciler.config.inventory.structured import read_listing

    tree = Tree()
    read_listing(ask_ansible(paths, cause.source, cause.need), cause.source, tree)
    return tree


def _is_source(path: Path) -> bool:
    name = path.name
    return not (name[0] == "." or name in _NOT_SOURCES or name.endswith(_IGNORED))


def _read_source(path: Path, files: Files, tree: Tree) -> None:
    if files.may_run and _is_program(path):
        return _read_script(path, tree)
    text = files.read(path)
    if text.startswith("#!"):
        cure = "make it executable (chmod +x)" if files.may_run else "the server runs no programs"
        raise InputError(Mistake(str(path), 1, f"this is a script: {cure}."))
    if text.startswith(VAULT_HEADER):
        raise NeedsAnsibleError(path, "an encrypted inventory")
    if path.suffix == ".toml":
        raise NeedsAnsibleError(path, "a TOML inventory")
    if _is_data(path, text):
        return _read_data(path, text, tree)
    return read_ini(text, str(path), tree)


def _is_program(path: Path) -> bool:
    """The mode alone won't do: on a Windows share every file is executable."""
    if not (os.access(path, os.X_OK | os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        head = file.read(64)
    return head.startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"))


def _is_data(path: Path, text: str) -> bool:
    first = _FIRST_LINE.search(text.replace("\r", "\n"))
    if not first or SECTION.match(first[1]):
        return False
    return path.suffix.lower() in DATA_SUFFIXES or bool(_STARTS_AS_DATA.match(first[1][:300]))


def _read_data(path: Path, text: str, tree: Tree) -> None:
    from reconciler.config.inventory.data import parse_data
    from reconciler.config.inventory.structured import read_groups, read_listing

    data = parse_data(text, str(path), tree.warnings)
    if isinstance(data, dict) and isinstance(data.get("plugin"), str):
        raise NeedsAnsibleError(path, f'the inventory plugin "{data["plugin"]}"')
    if isinstance(data, dict) and "_meta" in data:
        read_listing(data, str(path), tree)
    elif data is not None:
        read_groups(data, str(path), tree)


def _read_script(path: Path, tree: Tree) -> None:
    from reconciler.config.inventory.programs import ask_script
    from reconciler.config.inventory.structured import read_listing

    listing = ask_script(path, "--list")
    read_listing(listing, str(path), tree, lambda host: ask_script(path, "--host", host))
