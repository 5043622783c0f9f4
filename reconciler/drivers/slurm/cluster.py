"""A cluster as its controller describes it, parsed from the answer to `reads.cluster`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reconciler.drivers.slurm.reads import QOS_FIELDS, RUNNING_FIELDS, SECTION
from reconciler.drivers.slurm.reservations import SlurmReservation, parse_reservation
from reconciler.drivers.slurm.resources import gpus_in, gres_in
from reconciler.drivers.slurm.topology import Topology, parse_topology
from reconciler.model.errors import FailedError
from reconciler.model.names import expand
from reconciler.model.snapshot import Resource
from reconciler.remote.commands import Result

_SIGNED = re.compile(r"(.*?) \[([^@\s]*)@\S+\]")
_UNSET = ("", "(null)", "N/A")


@dataclass(frozen=True, slots=True, eq=False)
class SlurmNode:
    """Nodes that are alike share one of these, so what follows from it is worked out once."""

    state: tuple[str, ...]
    partitions: tuple[str, ...]
    reason: str
    reason_by: str
    cpus: int
    memory_mib: int
    gpus: int
    gpu_types: tuple[str, ...]
    features: tuple[str, ...]
    resources: tuple[Resource, ...] = ()
    """Generic resources but GPUs. A typed one counts under `shard:a100` and under `shard`."""
    suspend_time: str = ""
    """Its own, which Slurm has from 26.05."""
    build: tuple[int, ...] = ()
    """Its MiB of scratch disk, sockets, cores a socket and threads a core."""


@dataclass(frozen=True)
class Cluster:
    """`config` and each of `partitions` hold Slurm's own keys, less those that are not set."""

    config: Mapping[str, str]
    partitions: Mapping[str, Mapping[str, str]]
    nodes: Mapping[str, SlurmNode]
    reservations: Sequence[SlurmReservation]
    time: int
    """By the controller's clock, in seconds since 1970."""
    account: str
    admin_level: str
    """Of the account that asked: `Administrator`, `Operator` or `None`."""
    running: Sequence[Sequence[str]] = ()
    """The `RUNNING_FIELDS` of each job that has nodes, if they were asked for."""
    qos: Sequence[Sequence[str]] = ()
    """The `QOS_FIELDS` of each QOS, where they decide which jobs are preempted."""
    definitions: Sequence[str] = ()
    """The `PartitionName`, `NodeSet` and `Include` lines of slurm.conf, where it can be read."""
    topology: Topology = field(default_factory=Topology)

    @property
    def name(self) -> str:
        return self.config["ClusterName"]

    @property
    def identity(self) -> str:
        """Many clusters keep an example's name, so the name alone won't do."""
        keys = ("ClusterName", "SlurmctldHost[0]", "SlurmctldPort", "BOOT_TIME")
        return " ".join(self.config.get(key, "") for key in keys)

    @property
    def preempts(self) -> bool:
        return self.config.get("PreemptType", "preempt/none") != "preempt/none"

    @property
    def release(self) -> tuple[int, ...]:
        """Such as (24, 11)."""
        return tuple(map(int, re.findall(r"\d+", self.config.get("SLURM_VERSION", ""))[:2]))

    @property
    def refuses_wide(self) -> bool:
        """Whether a job that needs more nodes than its partition lists is rejected."""
        return (22, 5) < self.release < (26, 5) or self.config.get(
            "EnforcePartLimits", "NO"
        ) != "NO"

    @cached_property
    def takes_dynamic_nodes(self) -> bool:
        """Unless it is set, MaxNodeCount is the number of nodes in slurm.conf."""
        room = int(self.config.get("MaxNodeCount", 0)) > len(self.nodes) + len(self.hidden)
        return room or any("DYNAMIC_NORM" in node.state for node in self.nodes.values())

    def defined(self, kind: str, name: str) -> Mapping[str, str]:
        """The fields of a `partitionname` or `nodeset` in slurm.conf, with keys in lower case."""
        for definition in self.definitions:
            words = (word.partition("=") for word in definition.replace('"', "").split())
            fields = {key.lower(): value for key, _, value in words}
            if fields.get(kind) == name:
                return fields
        return {}

    def hides(self, what: str) -> bool:
        """Whether PrivateData keeps `jobs` or `reservations` from the account that asked."""
        private = self.config.get("PrivateData", "").split(",")
        return what in private and self.admin_level == "None"

    @cached_property
    def hidden(self) -> Mapping[str, tuple[str, ...]]:
        """The partitions of nodes that are not shown: future ones, and cloud ones before 23.02."""
        found: dict[str, tuple[str, ...]] = {}
        for name, partition in self.partitions.items():
            for node in set(expand(partition.get("Nodes", ""))).difference(self.nodes):
                found[node] = (*found.get(node, ()), name)
        return found

    def knows(self, node: str) -> bool:
        return node in self.nodes or node in self.hidden

    def members(self, partition: str) -> frozenset[str]:
        hidden = (name for name, partitions in self.hidden.items() if partition in partitions)
        return frozenset((*self._shown.get(partition, ()), *hidden))

    @cached_property
    def _shown(self) -> Mapping[str, list[str]]:
        """Members by the nodes' own word: after a failed update a partition's list is wrong."""
        members: dict[str, list[str]] = {}
        for name, node in self.nodes.items():
            for partition in node.partitions:
                members.setdefault(partition, []).append(name)
        return members


def read_cluster(answer: Result) -> Cluster:
    """Raises FailedError, with the cause but not the host's name."""
    if answer.code == 127:
        raise FailedError(
            f"{answer.complaint}. Slurm's tools must be on the PATH of a non-interactive shell."
        )
    if not answer.ok:
        raise FailedError(answer.complaint)
    try:
        return _parse(answer.text)
    except (KeyError, IndexError, ValueError) as error:
        raise FailedError(f"scontrol's output was not understood ({error})") from error


def _parse(text: str) -> Cluster:
    parts = (part.split("\n") for part in f"\n{text}".split(f"\n{SECTION}")[1:])
    sections = {name: lines for name, *lines in parts}
    settings = (map(str.strip, line.partition("=")) for line in sections["config"])
    config = {key: value for key, _, value in settings if value not in _UNSET}
    if "ClusterName" not in config:
        raise ValueError("no ClusterName")
    account, *associations = sections["account"]
    now = int(sections["clock"][0])
    return Cluster(
        config=config,
        partitions=dict(_records(sections["partitions"], "PartitionName", "AllowGroups")),
        nodes=_nodes(sections["nodes"]),
        reservations=[
            parse_reservation(name, fields, now)
            for name, fields in _records(sections["reservations"], "ReservationName", "StartTime")
        ],
        time=now,
        account=account,
        admin_level=_admin_level(account, config, " ".join(associations)),
        running=_rows(sections.get("running", []), len(RUNNING_FIELDS)),
        definitions=sections["definitions"],
        topology=parse_topology(sections["topology"]),
        qos=_rows(sections.get("qos", []), len(QOS_FIELDS)),
    )


def _rows(lines: list[str], width: int) -> list[list[str]]:
    rows = [line.split("|", width - 1) for line in lines if line]
    if any(len(row) < width for row in rows):
        raise ValueError("a job or a QOS lacks fields")
    return rows


def _records(lines: list[str], first: str, second: str) -> Iterator[tuple[str, dict[str, str]]]:
    """A name may hold spaces, so it runs up to the `second` key. A repeated key is free text."""
    for line in lines:
        if line.startswith(f"{first}="):
            end = line.index(f" {second}=")
            pairs = (word.partition("=") for word in reversed(line[end:].split()))
            fields = {key: value for key, _, value in pairs}
            yield line[len(first) + 1 : end], {k: v for k, v in fields.items() if v not in _UNSET}


def _nodes(lines: list[str]) -> dict[str, SlurmNode]:
    kinds: list[SlurmNode] = []
    nodes = {}
    for line in filter(None, lines):
        name, _, rest = line.partition("\t")
        if name:
            nodes[name] = kinds[int(rest)]
        else:
            kinds.append(_node(rest))
    if not nodes:
        raise ValueError("no nodes")
    return nodes


def _node(line: str) -> SlurmNode:
    state, partitions, reason, cpus, memory, gres, features, suspend_time, *build = line.split("\t")
    signed = _SIGNED.match(reason)
    gpus = gpus_in(gres)
    return SlurmNode(
        state=tuple(state.split("+")),
        partitions=_listed(partitions),
        reason=signed[1] if signed else reason.strip(),
        reason_by=signed[2] if signed else "",
        cpus=int(cpus),
        memory_mib=int(memory),
        gpus=sum(gpus.values()),
        gpu_types=tuple(sorted(filter(None, gpus))),
        features=_listed(features),
        resources=_resources(gres),
        suspend_time=suspend_time,
        build=tuple(int(size or 0) for size in build),
    )


def _resources(gres: str) -> tuple[Resource, ...]:
    """From such as `shard:a100:8(S:0,1),bandwidth:lustre:no_consume:4G`."""
    entries = _listed(re.sub(r"\([^)]*\)?|:no_consume", "", gres))
    counts = gres_in(",".join(f"gres:{each}" for each in entries if each.split(":")[0] != "gpu"))
    for name, count in list(counts.items()):
        if ":" in name:
            counts[name.partition(":")[0]] += count
    return tuple(Resource(*pair) for pair in sorted(counts.items()))


def _listed(text: str) -> tuple[str, ...]:
    return () if text in _UNSET else tuple(text.split(","))


def _admin_level(account: str, config: Mapping[str, str], associations: str) -> str:
    if account in ("root", config.get("SlurmUser", "").partition("(")[0]):
        return "Administrator"
    level = re.search(r"AdminLevel=(Administrator|Operator)", associations)
    return level[1] if level else "None"
