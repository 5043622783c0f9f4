"""The `group_vars` and `host_vars` folders beside each source."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.config.inventory.files import Files
from reconciler.config.inventory.sources import DATA_SUFFIXES
from reconciler.config.inventory.tree import Tree
from reconciler.config.inventory.values import VAULT_HEADER, Variables, variables_in
from reconciler.model.errors import InputError, Mistake

_SUFFIXES = ("", *DATA_SUFFIXES)
_ENDING = re.compile(r"(\.(ya?ml|json|ini|txt))+$")


@dataclass(slots=True)
class VarsFiles:
    groups: list[dict[str, Variables]] = field(default_factory=list)
    """For each source's folder in turn, by group."""
    hosts: dict[str, Variables] = field(default_factory=dict)
    unread: str | None = None
    """Why encrypted files were left out. That is an error only if a variable is missed."""
    group_vaults: dict[str, list[str]] = field(default_factory=dict)
    host_vaults: dict[str, list[str]] = field(default_factory=dict)
    """The encrypted files of each group or host that has any."""
    decrypted: list[Variables] = field(default_factory=list)


def read_vars_files(paths: Sequence[Path], files: Files, tree: Tree) -> VarsFiles:
    folders = [path if path.is_dir() else path.parent for path in paths]
    for_groups = [_find(each / "group_vars", tree.groups, files, tree.warnings) for each in folders]
    for_hosts = [_find(each / "host_vars", tree.hosts, files, tree.warnings) for each in folders]
    wanted = {
        path: None for found in for_groups + for_hosts for some in found.values() for path in some
    }
    contents, encrypted = _read_all(list(wanted), files, tree.warnings)
    result = VarsFiles()
    try:
        contents |= _decrypt(encrypted, files)
        result.decrypted = [contents[path] for path in encrypted]
    except InputError as error:
        result.unread = str(error)
    for found in for_groups:
        result.groups.append({})
        _gather(found, contents, encrypted, result.groups[-1], result.group_vaults)
    for found in for_hosts:
        _gather(found, contents, encrypted, result.hosts, result.host_vaults)
    return result


def _find(
    folder: Path, names: Collection[str], files: Files, warnings: list[str]
) -> dict[str, list[Path]]:
    """Each name's files. Of NAME, NAME.yml, NAME.yaml and NAME.json, only the first counts."""
    if not folder.is_dir():
        return {}
    entries, taken = files.entries(folder), dict[str, Path]()
    for suffix in _SUFFIXES:
        for entry in entries:
            if entry.name.endswith(suffix) and (name := entry.name.removesuffix(suffix)) in names:
                taken.setdefault(name, entry)
    if len(taken) < len(entries):
        warnings += _near_misses(set(entries) - set(taken.values()), names, taken, files)
    return {name: list(files.walk(entry, _holds_variables)) for name, entry in taken.items()}


def _near_misses(
    ignored: set[Path], names: Collection[str], taken: dict[str, Path], files: Files
) -> Iterator[str]:
    """Files with our variables in them, whose names are not quite what Ansible looks for."""
    alike = {form.lower(): name for name in names for form in (name.partition(".")[0], name)}
    for path in sorted(ignored):
        if name := alike.get(_ENDING.sub("", path.name.lower())):
            with suppress(InputError):
                if "reconcile_" in files.read(path):
                    cure = f"Merge it into {taken[name].name}" if name in taken else None
                    yield f"{path}: Ansible ignores this file. {cure or f'Name it {name}.yml'}."


def _holds_variables(path: Path) -> bool:
    if path.name.startswith(".") or path.name.endswith("~"):
        return False
    return not path.suffix or (path.suffix in DATA_SUFFIXES and not path.is_dir())


def _read_all(
    paths: list[Path], files: Files, warnings: list[str]
) -> tuple[dict[Path, Variables], list[Path]]:
    """The variables of the plain files, and the files that are encrypted."""
    contents: dict[Path, Variables] = {}
    encrypted: list[Path] = []
    mistakes: list[Mistake] = []
    for path in paths:
        try:
            text = files.read(path)
            if text.startswith(VAULT_HEADER):
                encrypted.append(path)
            else:
                contents[path] = _parse(text, str(path), warnings)
        except InputError as error:
            mistakes += error.mistakes
    if mistakes:
        raise InputError(*mistakes)
    return contents, encrypted


def _parse(text: str, source: str, warnings: list[str]) -> Variables:
    from reconciler.config.inventory.data import parse_data

    data = parse_data(text, source, warnings) or {}
    if not isinstance(data, dict):
        raise InputError(Mistake(source, 1, 'expected YAML lines of "name: value".'))
    return variables_in(data, source)


def _decrypt(paths: list[Path], files: Files) -> dict[Path, Variables]:
    if not paths:
        return {}
    if not files.may_run:
        raise InputError(Mistake(str(paths[0]), None, "the server decrypts nothing."))
    from reconciler.config.inventory.programs import decrypt_files

    opened = zip(paths, decrypt_files(paths), strict=True)
    return {path: variables_in(data, str(path)) for path, data in opened}


def _gather(
    found: dict[str, list[Path]],
    contents: dict[Path, Variables],
    encrypted: Collection[Path],
    into: dict[str, Variables],
    vaults: dict[str, list[str]],
) -> None:
    for name, paths in found.items():
        for path in paths:
            if path in contents:
                into.setdefault(name, {}).update(contents[path])
            if path in encrypted:
                vaults.setdefault(name, []).append(str(path))
