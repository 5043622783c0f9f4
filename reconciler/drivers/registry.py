"""The built-in drivers. Each is a folder, whose `spec.py` names its descriptor as `DESCRIPTOR`."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from reconciler.drivers.descriptor import Descriptor
from reconciler.model.policy import Group

if TYPE_CHECKING:
    from reconciler.drivers.interface import Context, Driver

_FOLDERS = ("slurm", "systemd", "windows", "command", "kubernetes", "htcondor")

BUILT_IN: dict[str, type[Descriptor]] = {
    name: import_module(f"reconciler.drivers.{name}.spec").DESCRIPTOR for name in _FOLDERS
}


def drivers(groups: Iterable[Group], context: "Context") -> list["Driver"]:
    """Each driver's code is imported only when a policy uses it."""
    by_module: dict[str, list[Group]] = {}
    for group in groups:
        by_module.setdefault(Descriptor.of(group).module(), []).append(group)
    return [
        driver
        for module, its_groups in by_module.items()
        for driver in import_module(module).drivers(its_groups, context)
    ]
