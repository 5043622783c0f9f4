"""The inventories that `reconcile init` writes, and the patterns that a policy names them by."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from reconciler.config.inventory import Inventory
from reconciler.drivers.interface import Sighting
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.onboarding.discovery import Discovery

_FOLDED = re.compile(r"([^][,]+)(?:\[([^]]+)\]([^][,]*))?")


@frozen
class Patterns:
    """What the policy calls the controller and the fleet, and the Ansible groups that it uses."""

    controller: str
    fleet: list[str]
    groups: Mapping[str, Collection[str]]


def new_patterns(found: Discovery) -> Patterns:
    groups = {"controllers": [found.controller.name], "compute": sorted(found.fleet)}
    return Patterns("controllers", ["compute"], groups)


def patterns_in(inventory: Inventory, found: Discovery) -> Patterns:
    """The fleet as the fewest of a site's own groups, and then single hosts."""
    candidates = {
        name: group.members()
        for name, group in inventory.scopes.tree.groups.items()
        if name not in ("all", "ungrouped") and name not in inventory.hosts
    }
    fleet = found.fleet
    missing, groups = set(fleet), {}
    for name, hosts in sorted(candidates.items(), key=lambda pair: -len(pair[1])):
        if name.isidentifier() and fleet.issuperset(hosts) and not missing.isdisjoint(hosts):
            groups[name] = hosts
            missing.difference_update(hosts)
    return Patterns(found.controller.name, [*groups, *sorted(missing)], groups)


def production(found: Discovery) -> str:
    host = found.controller
    settings = {
        "ansible_connection": "local" if host.connection == "local" else None,
        "ansible_user": host.user,
        "ansible_port": host.port,
        "ansible_become": "true" if host.become else None,
        "reconcile_cluster": found.cluster,
    }
    lines = [
        "# An Ansible inventory. SSH settings also come from ~/.ssh/config.",
        "",
        "# Add backup controllers below the first. reconcile_cluster is the ClusterName that each",
        "# must report, so that this inventory can never change another cluster.",
        "[controllers]",
        f"{host.name}{_variables(settings)}",
        "",
        "# The fleet. A host with reconcile_hold=true is left alone, and one with",
        "# reconcile_retire=true is taken out of every group.",
        "[compute]",
        *ranges(found.fleet),
    ]
    if outside := [name for name in found.outside if re.fullmatch(r"[\w.-]+", name)]:
        lines += ["", "# In no managed partition. Add them to [compute] to put them to work."]
        lines += (f"# {entry}" for entry in ranges(outside))
    return "\n".join(lines) + "\n"


def staging(found: Discovery, patterns: Patterns) -> str:
    """A simulated copy of the cluster, so that the pipelines can run from the first day."""
    alike = defaultdict(list)
    for group, members in found.members.items():
        for name, seen in members.items():
            alike[_simulated(group, seen)].append(name)
    lines = [
        "# A simulated copy of the cluster as `reconcile init` saw it: no real machine is touched.",
        "# Replace it with a real staging cluster that has the same Ansible groups.",
        "",
        found.controller.name,
        *(entry + settings for settings in sorted(alike) for entry in ranges(alike[settings])),
    ]
    for name, hosts in patterns.groups.items():
        lines += ["", f"[{name}]", *ranges(hosts)]
    return "\n".join([*lines, "", "[all:vars]", "ansible_connection=simulated", ""])


def ranges(names: Iterable[str]) -> Iterator[str]:
    """Ansible takes one range an entry, with a colon: `n[1-4,7]` is `n[1:4]` and `n7`."""
    for before, numbers, after in _FOLDED.findall(fold(names)):
        for span in numbers.split(","):
            middle = f"[{span.replace('-', ':')}]" if "-" in span else span
            yield before + middle + after


def _simulated(group: str, seen: Sighting) -> str:
    return _variables(
        {
            "simulated_group": group,
            "simulated_held": "held in production" if seen.held and not seen.absent else None,
            "reconcile_cpus": seen.cpus,
            "reconcile_memory": seen.memory_mib and f"{seen.memory_mib}M",
            "reconcile_gpus": seen.gpus,
        }
    )


def _variables(settings: Mapping[str, object]) -> str:
    return "".join(f" {key}={shlex.quote(str(value))}" for key, value in settings.items() if value)
