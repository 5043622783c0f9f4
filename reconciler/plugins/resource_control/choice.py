"""Choosing among resource-control plugins, by name and priority."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reconciler.model.errors import did_you_mean
from reconciler.plugins.loading import load_file
from reconciler.plugins.resource_control.api import CATEGORY, PACKAGE, DeclarePlugin
from reconciler.plugins.wire import MisconductError

_MARKS = (b"class PluginMetadata", b"@DeclarePlugin")


def modules_in(folder: Path) -> list[Any]:
    """Only likely files are run: the folder may also hold tests and plugins of other kinds."""
    files = ((path, path.read_bytes()) for path in sorted(folder.rglob("*.py")))
    return [
        load_file(path, PACKAGE)
        for path, code in files
        if CATEGORY.encode() in code and any(mark in code for mark in _MARKS)
    ]


def metadata_in(module: Any) -> list[Any]:
    if hasattr(module, "PluginMetadata"):
        return [module.PluginMetadata()]
    classes = (one for one in vars(module).values() if isinstance(one, type))
    declared = (
        vars(one).get("declaration") for one in classes if one.__module__ == module.__name__
    )
    return [one for one in declared if isinstance(one, DeclarePlugin)]


def choose(modules: Iterable[Any], name: str | None) -> Any:
    """The PluginMetadata with the lowest priority number, among those called `name` if given."""
    found = [metadata for module in modules for metadata in metadata_in(module)]
    controls = [metadata for metadata in found if metadata.category() == CATEGORY]
    if not controls:
        raise MisconductError(f'has no PluginMetadata whose category is "{CATEGORY}".')
    names = sorted({str(metadata.name()) for metadata in controls})
    if name is not None and name not in names:
        hint = did_you_mean(name, names) or f" It has {', '.join(names)}."
        raise MisconductError(f'has no resource control named "{name}".{hint}')
    candidates = [metadata for metadata in controls if name in (None, metadata.name())]
    lowest = min(metadata.priority() for metadata in candidates)
    best, *tied = (metadata for metadata in candidates if metadata.priority() == lowest)
    if tied:
        both = " and ".join(f'"{metadata.name()}"' for metadata in (best, *tied))
        raise MisconductError(f"has {both} at the same priority, {lowest}. Change one, or name it.")
    return best
