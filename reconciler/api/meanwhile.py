"""Loading what a run needs later, while it waits for hosts."""

import threading
from importlib import import_module

_NEEDED_LATER = (
    "reconciler.planner.plan",
    "reconciler.report.plan",
    "reconciler.documents.snapshot",
)
_SENDING_S = 0.005
"""An import holds up everything else, so the reads get this long to go out first."""


def import_while_waiting() -> None:
    """Once connected, a thread is a greenlet, which runs only when the others wait."""
    threading.Timer(_SENDING_S, _import).start()


def _import() -> None:
    for module in _NEEDED_LATER:
        import_module(module)
