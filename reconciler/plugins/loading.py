"""Importing a plugin's code, which only ever happens in the plugin's own process."""

import inspect
import json
import sys
import traceback
from collections.abc import Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from reconciler.model.errors import did_you_mean
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import NO_OPTIONS, Schema
from reconciler.plugins.wire import MisconductError

ALGORITHMS = "reconcile.algorithms"
DRIVERS = "reconcile.drivers"
"""The groups of entry points."""


def load(reference: PluginRef, group: str, package: str = "") -> Any:
    if reference.path:
        return load_file(reference.path, package)
    from importlib.metadata import entry_points

    installed = entry_points(group=group)
    if reference.name not in installed.names:
        hint = did_you_mean(reference.name, installed.names)
        raise MisconductError(f"is neither a file nor an entry point in {group}.{hint}")
    return installed[reference.name].load()


def load_file(path: Path, package: str = "") -> ModuleType:
    """It may import the modules beside it, but its own name hides no other module.

    Its relative imports start from `package`, which must have been provided. That and its parent
    also look in the file's folder and in the one above.
    """
    name = f"{package}.reconcile_plugin_{path.stem}".removeprefix(".")
    for provided, folder in zip(
        (package, package.rpartition(".")[0]), path.absolute().parents, strict=False
    ):
        if provided:
            sys.modules[provided].__path__.append(str(folder))
    spec = spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise MisconductError(f"can't be loaded: {path} is not a Python file.")
    sys.path.append(str(path.parent.absolute()))
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def provide(name: str, contents: Iterable[Any]) -> None:
    """Make a module importable that only exists in the plugin's original product."""
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        dotted = ".".join(parts[:depth])
        module = sys.modules.setdefault(dotted, ModuleType(dotted))
        vars(module).setdefault("__path__", [])
        if depth > 1:
            setattr(sys.modules[dotted.rpartition(".")[0]], parts[depth - 1], module)
    vars(module).update({item.__name__: item for item in contents})


def required(plugin: object, name: str) -> Any:
    if not callable(found := getattr(plugin, name, None)):
        raise MisconductError(f"does not define {name}.")
    return found


def summary_of(plugin: object) -> str:
    return inspect.cleandoc(plugin.__doc__ or "").partition("\n")[0]


def schema_of(plugin: object) -> Schema:
    """Its `OPTIONS`. An option that isn't listed is an error, unless the schema allows it."""
    return {**NO_OPTIONS, **json.loads(json.dumps(getattr(plugin, "OPTIONS", {})))}


def describe_exception(error: BaseException) -> str:
    """One line, with the last place in the plugin's own files."""
    theirs = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_NOT_THEIRS)
    ]
    where = f" ({Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ") + where


_NOT_THEIRS = ("<", f"{Path(__file__).parents[1]}/", f"{Path(inspect.__file__).parent}/")
