"""Choosing among resource-control plugins, by name and priority."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reconciler.model.errors import did_you_mean
from reconciler.plugins.loading import load_file
from reconciler.plugins.wire import MisconductError

CATEGORY = "resource_control"


def modules_in(folder: Path) -> list[Any]:
    """Only likely files are run: the folder may also hold tests and plugins of other kinds."""
    words = (b"class PluginMetadata", CATEGORY.encode())
    files = ((path, path.read_bytes()) for path in sorted(folder.rglob("*.py")))
    return [load_file(path) for path, code in files if all(word in code for word in words)]


def choose(modules: Iterable[Any], name: str | None) -> Any:
    """The PluginMetadata with the lowest priority number, among those called `name` if given."""
    found = [module.PluginMetadata() for module in modules if hasattr(module, "PluginMetadata")]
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
