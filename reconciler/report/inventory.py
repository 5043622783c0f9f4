"""An inventory at a glance."""

from collections.abc import Sequence

from reconciler.config.inventory import Inventory
from reconciler.model.fleet import Node
from reconciler.model.words import counted
from reconciler.report.tables import table
from reconciler.report.words import SIMULATED, escaped, folded

_WIDTH = 200


def summary(inventory: Inventory, names: Sequence[str], format: str) -> str:
    """The groups and hardware of these hosts. Raises InputError for bad reconcile_* values."""
    fleet = inventory.fleet(names)
    groups = {
        name: [host for host in group.members() if host in fleet]
        for name, group in inventory.scopes.tree.groups.items()
    }
    whole = len(fleet) == len(inventory.hosts)
    shown = {name: hosts for name, hosts in groups.items() if hosts or whole}
    if not shown.get("ungrouped"):
        shown.pop("ungrouped", None)
    kinds: dict[str, list[str]] = {}
    for node in fleet.values():
        for kind in _kinds(node):
            kinds.setdefault(kind, []).append(node.name)
    sources = ", ".join(escaped(str(path), format) for path in inventory.sources)
    blocks = [
        _table("Group", shown, format),
        _table("Declared", dict(sorted(kinds.items())), format),
        f"{counted(len(fleet), 'host')} from {sources}.",
        SIMULATED if inventory.simulated else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _kinds(node: Node) -> list[str]:
    hardware = [
        f"{amount:,} {unit}"
        for amount, unit in ((node.cpus, "CPUs"), (node.memory_mib, "MiB"), (node.gpus, "GPUs"))
        if amount is not None
    ]
    marks = [word for word, is_set in (("held", node.hold), ("retired", node.retire)) if is_set]
    return [kind for kind in (", ".join([*hardware, *(node.features or ())]), *marks) if kind]


def _table(title: str, rows: dict[str, list[str]], format: str) -> str:
    cells = [
        (label, f"{len(hosts):,}", folded(hosts, _WIDTH) if hosts else "")
        for label, hosts in rows.items()
    ]
    return table((title, "Hosts", "Names"), cells, format, numeric=(1,)) if rows else ""
