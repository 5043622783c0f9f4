"""Where each node is in the network, from `scontrol show topology`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from reconciler.model.names import expand

_Line = Mapping[str, str]


@dataclass(frozen=True)
class Topology:
    blocks: Mapping[str, str] = field(default_factory=dict)
    """Each node's path, such as `spine1/leaf3`."""
    block_sizes: Mapping[str, int] = field(default_factory=dict)
    """For each topology of the block plugin, the widest job that Slurm keeps in one block.

    They are by name, which is empty for the cluster's default.
    """


def parse_topology(lines: Iterable[str]) -> Topology:
    """The default topology comes first, and each of the others after a line `Topology=NAME`."""
    name, named = "", dict[str, list[_Line]]()
    for line in lines:
        fields = dict(word.partition("=")[::2] for word in line.split())
        if "Topology" in fields:
            name = fields["Topology"]
        elif fields.get("Nodes", "(null)") != "(null)":
            named.setdefault(name, []).append(fields)
    blocks: dict[str, str] = {}
    sizes = {}
    for name, parts in named.items():
        for path, hosts in (*_leaves(parts), *_blocks(parts)):
            for node in expand(hosts):
                # A node may be cabled to two switches, or be in two topologies.
                blocks.setdefault(node, path)
        if bases := [int(one.get("BlockSize", 0)) for one in parts if "BlockName" in one]:
            sizes[name] = min(bases)
    return Topology(blocks, sizes)


def _leaves(parts: list[_Line]) -> Iterator[tuple[str, str]]:
    switches = [one for one in parts if "SwitchName" in one]
    parents: dict[str, str] = {}
    # In a fat tree a switch has several parents. The lowest, and then the first, stands for all.
    for one in sorted(switches, key=lambda one: int(one["Level"])):
        for child in expand(one.get("Switches", "")):
            parents.setdefault(child, one["SwitchName"])
    for leaf in switches:
        if leaf["Level"] == "0":
            path = [leaf["SwitchName"]]
            while (parent := parents.get(path[0])) and parent not in path:
                path.insert(0, parent)
            yield "/".join(path), leaf["Nodes"]


def _blocks(parts: list[_Line]) -> Iterator[tuple[str, str]]:
    above: dict[str, list[str]] = {}
    aggregates = (one for one in parts if "AggregatedBlock" in one)
    for one in sorted(aggregates, key=lambda one: -int(one["BlockSize"])):
        names = expand(one["AggregatedBlock"])
        for name in names if len(names) > 1 else ():
            above.setdefault(name, []).append(f"{names[0]}-{names[-1]}")
    for one in parts:
        if name := one.get("BlockName", ""):
            yield "/".join([*dict.fromkeys(above.get(name, ())), name]), one["Nodes"]
