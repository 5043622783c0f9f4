"""Keeps a compute cluster's pools matching a policy in git. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reconciler.api.connection import Connection, connect
    from reconciler.api.planning import plan
    from reconciler.api.site import Site, load_site
    from reconciler.model.errors import FailedError, InputError, ReconcileError, RefusedError
    from reconciler.model.run import Undo

__version__ = "0.1.0"
__all__ = [
    "Connection",
    "FailedError",
    "InputError",
    "ReconcileError",
    "RefusedError",
    "Site",
    "Undo",
    "connect",
    "load_site",
    "plan",
]
_MODULES = ("model.errors", "model.run", "api.site", "api.planning", "api.connection")


def __getattr__(name: str) -> object:
    """Every command imports this package, so each name is loaded at its first use."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
