"""The built-in drivers. Each is imported only when a policy uses it."""

from collections.abc import Iterable
from importlib import import_module

from reconciler.drivers.interface import Context, Driver
from reconciler.model.policy import Group

BUILT_IN = ("slurm", "systemd", "command", "windows", "kubernetes")


def built_in_drivers(groups: Iterable[Group], context: Context) -> list[Driver]:
    """Drivers for all of `groups` but those that plugins run."""
    by_kind: dict[str, list[Group]] = {}
    for group in groups:
        by_kind.setdefault(group.driver.kind, []).append(group)
    return [
        driver
        for kind in BUILT_IN
        if kind in by_kind
        for driver in import_module(f"reconciler.drivers.{kind}").drivers(by_kind[kind], context)
    ]
