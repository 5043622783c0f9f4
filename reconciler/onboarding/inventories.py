"""The inventories that `reconcile init` writes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from reconciler.drivers.interface import Sighting
from reconciler.model.names import fold
from reconciler.onboarding.layout import Layout
from reconciler.onboarding.patterns import Patterns

_FOLDED = re.compile(r"([^][,]+)(?:\[([^]]+)\]([^][,]*))?")

_ABOUT_OWNERS = "# The nodes as `reconcile init` saw them. List a new one under its owner."
_ABOUT_KINDS = "# By hardware and by block, for a policy's `nodes`, `owns`, `min` and `max`."
_ABOUT_HOLDS = "# The first run would have changed these. Take a node off this list to let it."


def production(layout: Layout, patterns: Patterns) -> str:
    lines = ["# An Ansible inventory. SSH settings also come from ~/.ssh/config."]
    for system in layout.systems:
        if host := system.host:
            settings = {
                "ansible_connection": "local" if host.connection == "local" else None,
                "ansible_user": host.user,
                "ansible_port": host.port,
                "ansible_become": "true" if host.become else None,
                "reconcile_cluster": system.found.cluster,
            }
            lines += ["", "# Add backup hosts below the first."]
            if system.found.cluster:
                lines += ["# Each must report reconcile_cluster, so no other cluster is changed."]
            lines += [f"[{patterns.hosts[system.kind.kind]}]", host.name + _variables(settings)]
    lines += [
        "",
        "# The fleet. A host with reconcile_hold=true is left alone, and one with",
        "# reconcile_retire=true is taken out of every group.",
        f"[{patterns.fleet}:children]",
        *patterns.parts,
        "",
        additions(layout, patterns).rstrip(),
    ]
    if outside := [name for name in layout.outside if re.fullmatch(r"[\w.-]+", name)]:
        lines += ["", "# In no group of the policy. List them under one to put them to work."]
        lines += (f"# {entry}" for entry in ranges(outside))
    return "\n".join(lines) + "\n"


def additions(layout: Layout, patterns: Patterns) -> str:
    """The groups that a site's own inventory lacks. Empty if it lacks none."""
    parts = {
        _ABOUT_OWNERS: _sections(patterns.added),
        _ABOUT_KINDS: _sections(patterns.kinds),
        _ABOUT_HOLDS: _holds(layout, patterns),
    }
    texts = {about: "\n".join(lines) for about, lines in parts.items()}
    return "\n".join(f"{about}{text}\n" for about, text in texts.items() if text)


def staging(layout: Layout, patterns: Patterns) -> str:
    """A simulated copy of the fleet, so that the pipelines can run from the first day."""
    owners = {node: name for name, group in layout.groups.items() for node in group.owns}
    alike = defaultdict(list)
    for name, seen in layout.nodes.items():
        alike[_simulated(owners.get(name), seen)].append(name)
    lines = [
        "# A simulated copy of the fleet as `reconcile init` saw it: no real machine is touched.",
        "# Replace it with a real staging cluster that has the same Ansible groups.",
        "",
        *dict.fromkeys([*layout.hosts, layout.state_host]),
        *(entry + settings for settings in sorted(alike) for entry in ranges(alike[settings])),
    ]
    lines += _sections({**patterns.used, **patterns.added, **patterns.kinds})
    return "\n".join([*lines, "", "[all:vars]", "ansible_connection=simulated", ""])


def _holds(layout: Layout, patterns: Patterns) -> Iterator[str]:
    if layout.held:
        yield from ("", f"[{patterns.held}]")
        for why, nodes in layout.held.items():
            yield from (f"# {why}.", *ranges(nodes))
        yield from ("", f"[{patterns.held}:vars]", "reconcile_hold=true")


def ranges(names: Iterable[str]) -> Iterator[str]:
    """Ansible takes one range an entry, with a colon: `n[1-4,7]` is `n[1:4]` and `n7`."""
    for before, numbers, after in _FOLDED.findall(fold(names)):
        for span in numbers.split(","):
            middle = f"[{span.replace('-', ':')}]" if "-" in span else span
            yield before + middle + after


def _sections(groups: Mapping[str, Collection[str]]) -> Iterator[str]:
    for name, hosts in groups.items():
        yield from ("", f"[{name}]", *ranges(hosts))


def _simulated(group: str | None, seen: Sighting) -> str:
    return _variables(
        {
            "simulated_group": group,
            "simulated_held": "held in production" if seen.held and not seen.absent else None,
            "reconcile_cpus": seen.cpus,
            "reconcile_memory": seen.memory_mib and f"{seen.memory_mib}M",
            "reconcile_gpus": seen.gpus,
            "reconcile_block": seen.block,
        }
    )


def _variables(settings: Mapping[str, object]) -> str:
    return "".join(f" {key}={shlex.quote(str(value))}" for key, value in settings.items() if value)
