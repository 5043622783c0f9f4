"""One result of `reconcile doctor`."""

from typing import Literal

from reconciler.model.frozen import frozen


@frozen
class Finding:
    level: Literal["ok", "warning", "error"]
    check: str
    """What was checked, in a word or two."""
    message: str
    remedy: str = ""
    nodes: tuple[str, ...] = ()
    """The hosts that it is about. Findings that differ only here are shown as one."""
