"""The inventories that `reconcile init` writes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from reconciler.drivers.interface import Sighting
from reconciler.model.names import fold
from reconciler.onboarding.discovery import Discovery
from reconciler.onboarding.patterns import Patterns

_FOLDED = re.compile(r"([^][,]+)(?:\[([^]]+)\]([^][,]*))?")


_ABOUT_GROUPS = (
    "# Each partition's nodes as `reconcile init` saw them. List a new node under its partition,",
    "# and under [plain] too if any ordinary partition could use it. The first of each is left",
    "# out of [plain], so that no partition is ever emptied.",
)


def production(found: Discovery, patterns: Patterns) -> str:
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
        "[compute:children]",
        *patterns.homes.values(),
        "",
        *_ABOUT_GROUPS,
        *_sections(patterns.added),
    ]
    if outside := [name for name in found.outside if re.fullmatch(r"[\w.-]+", name)]:
        lines += ["", "# In no managed partition. List them under one to put them to work."]
        lines += (f"# {entry}" for entry in ranges(outside))
    return "\n".join(lines) + "\n"


def additions(patterns: Patterns) -> str:
    """The groups that the policy needs, and that a site's own inventory lacks."""
    return "\n".join([*_ABOUT_GROUPS, *_sections(patterns.added), ""])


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
    lines += _sections({**patterns.used, **patterns.added})
    return "\n".join([*lines, "", "[all:vars]", "ansible_connection=simulated", ""])


def ranges(names: Iterable[str]) -> Iterator[str]:
    """Ansible takes one range an entry, with a colon: `n[1-4,7]` is `n[1:4]` and `n7`."""
    for before, numbers, after in _FOLDED.findall(fold(names)):
        for span in numbers.split(","):
            middle = f"[{span.replace('-', ':')}]" if "-" in span else span
            yield before + middle + after


def _sections(groups: Mapping[str, Collection[str]]) -> Iterator[str]:
    for name, hosts in groups.items():
        yield from ("", f"[{name}]", *ranges(hosts))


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
