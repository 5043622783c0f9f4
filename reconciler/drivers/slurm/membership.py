"""Membership files: the `NodeSet` lines through which partitions survive a reconfigure."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from reconciler.drivers.slurm.cluster import Cluster
from reconciler.model.frozen import frozen
from reconciler.model.names import expand, hostlist

_LINE = re.compile(r'^[ \t]*NodeSet=(\S+)[ \t]+Nodes="?([^\s"#]*)', re.IGNORECASE | re.MULTILINE)


def set_name(partition: str) -> str:
    return f"reconcile_{partition}"


def line(partition: str, members: Collection[str]) -> str:
    # A bare "Nodes=" breaks every Slurm command.
    nodes = hostlist(members) if members else '""'
    return f"NodeSet={set_name(partition)} Nodes={nodes}"


@frozen
class MembershipFile:
    """One controller's copy."""

    host: str
    path: str
    saved: Mapping[str, frozenset[str] | None]
    """What it lists for each partition that the policy keeps in it. None where it has no line."""

    def partitions_of(self, node: str) -> list[str]:
        return [partition for partition, saved in self.saved.items() if node in (saved or ())]

    def lasting_members(self, cluster: Cluster, partition: str) -> frozenset[str]:
        """slurm.conf doesn't define dynamic nodes, so a file that it includes must not name them.

        A hidden node could be one, so it is never added to a line.
        """
        saved = self.saved[partition]
        dynamic = (name for name, node in cluster.nodes.items() if "DYNAMIC_NORM" in node.state)
        doubtful = () if saved is None else cluster.hidden.keys() - saved
        return cluster.members(partition).difference(dynamic, doubtful)

    def differences(self, cluster: Cluster) -> Iterator[tuple[str, frozenset[str]]]:
        """Each partition, and the nodes whose membership of it a reconfigure would change."""
        for partition, saved in self.saved.items():
            yield partition, (saved or frozenset()) ^ self.lasting_members(cluster, partition)

    def new_lines(self, cluster: Cluster, fleet: Collection[str]) -> list[str]:
        """The lines that must change for the file to hold the fleet's nodes where they now are.

        Nodes outside the fleet stay, unless the controller no longer knows them: such a name kills
        Slurm 22.05 at its next reconfigure.
        """
        lines = []
        for partition, saved in self.saved.items():
            others = {name for name in saved or () if name not in fleet and cluster.knows(name)}
            wanted = self.lasting_members(cluster, partition) | others
            if wanted != saved and partition in cluster.partitions:
                lines.append(line(partition, wanted))
        return lines


def parse_file(host: str, path: str, text: str, partitions: Sequence[str]) -> MembershipFile:
    """Raises ValueError on a broken host list."""
    sets = dict(_LINE.findall(re.sub(r"\\\r?\n", "", text)))
    listed = {partition: sets.get(set_name(partition)) for partition in partitions}
    saved = {name: None if v is None else frozenset(expand(v)) for name, v in listed.items()}
    return MembershipFile(host, path, saved)
