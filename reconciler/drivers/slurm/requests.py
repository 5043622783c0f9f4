"""What a job asks for, in the policy's terms, from the fields that it shares with others."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import groupby, islice
from math import inf
from operator import lt

from reconciler.drivers.slurm import resources
from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.overlaps import served_by
from reconciler.drivers.slurm.reads import SEPARATOR
from reconciler.drivers.slurm.running import can_requeue
from reconciler.drivers.slurm.spread import Needs, Spread, spread
from reconciler.drivers.slurm.squeue import BUILD_FIELDS, SHARED_FIELDS
from reconciler.model.frozen import frozen
from reconciler.model.names import expand, hostlist
from reconciler.model.snapshot import Resource

Fields = Mapping[str, str]
"""By the names in `SHARED_FIELDS`."""

_WAITING = ("PD", "RD", "RF", "RH", "RQ", "SE")
_REVOKED = "RV"
"""Another cluster of the federation has started it."""


@frozen
class Request:
    """Resources are per node. `groups` is empty for a job that counts for none of ours."""

    running: bool
    reason: str
    groups: tuple[str, ...] = ()
    managed: bool = True
    """It is in a managed partition, and not only on the nodes of one."""
    partition: str = ""
    qos: str = ""
    nodes: int = 1
    cpus: float = 1
    memory_mib: int = 0
    gpus: int = 0
    gpu_type: str | None = None
    resources: tuple[Resource, ...] = ()
    features: tuple[str, ...] = ()
    exclusive: bool = False
    only_on: tuple[str, ...] = ()
    not_on: tuple[str, ...] = ()
    including: tuple[str, ...] = ()
    one_block_s: float = 0
    """For how long after it became eligible Slurm starts it only within one block."""
    requeueable: bool = False
    tres: Mapping[str, float] | None = None
    """What a pending job would count for against limits."""
    cant_start: bool = False
    """No node that we could bring would let it start."""


class Requests:
    """`groups` is by partition, and `names` by Slurm's name."""

    def __init__(
        self, cluster: Cluster, groups: Mapping[str, str], names: Mapping[str, str]
    ) -> None:
        self._cluster, self._groups, self._names = cluster, groups, names
        self.parse = cache(self._parse)
        self.in_fleet = cache(self._in_fleet)
        self._kinds = cache(self._count_kinds)
        self._lacking = cache(self._find_lacking)
        self._confined = cache(self._confine)
        self._served_by = cache(lambda partition: served_by(cluster, partition, groups))

    def _parse(self, text: str) -> Request:
        values = text.split(SEPARATOR, len(SHARED_FIELDS) - 1)
        fields = dict(zip(SHARED_FIELDS, values, strict=True))
        running = fields["StateCompact"] not in _WAITING
        reason = "" if running else fields["Reason"].strip()
        listed = fields["Partition"].split(",")
        managed = tuple(name for name in listed if name in self._groups)
        partitions = managed or tuple(filter(self._served_by, listed))
        if not partitions or fields["StateCompact"] == _REVOKED:
            return Request(running, reason)
        exclusive = self._takes_whole_nodes(fields)
        needs = _needs(fields, running, exclusive)
        required, excluded = expand(fields["ReqNodes"]), self._excluded(fields)
        members = self._kinds(partitions, excluded)
        shape = Spread(needs.least_nodes, Fraction(1, needs.least_nodes))
        if not running:
            shape = spread(needs, members, self._kinds((), excluded))
        each = needs.of_node(shape)
        fitting = [name for name in partitions if self._admits(name, shape.nodes)]
        names_all = len(required) >= shape.nodes
        named = self.in_fleet(fields["ReqNodes"])
        if fields["Contiguous"] == "1" and not named:
            named = self._first_run(partitions, needs, shape.nodes, excluded)
        only_on, not_on = (named if names_all else ()), self.in_fleet(excluded)
        if not (managed or running or names_all):
            only_on, not_on = self._confined(partitions, not_on)
        homes = fitting or partitions
        if not managed:
            homes = list(dict.fromkeys(home for name in homes for home in self._served_by(name)))
        return Request(
            running,
            reason,
            groups=tuple(self._groups[name] for name in homes),
            managed=bool(managed),
            partition=partitions[0],
            qos=fields["QOS"],
            nodes=min(shape.nodes, len(only_on)) or shape.nodes,
            cpus=needs.in_all["cpu"] / shape.nodes if running else each["cpu"],
            memory_mib=each["mem"],
            gpus=each.get("gpu", 0),
            gpu_type=needs.gpu_type,
            resources=tuple(
                Resource(name, count)
                for name, count in sorted(each.items())
                if count and name not in ("cpu", "mem", "gpu")
            ),
            features=resources.required_features(fields["Feature"], shape.nodes),
            exclusive=exclusive,
            only_on=only_on,
            not_on=not_on,
            including=() if names_all else self._including(named, partitions, shape.larger),
            one_block_s=0 if running else self._one_block_s(fields, partitions[0], shape.nodes),
            # No move edits another partition, so none takes nodes from its jobs.
            requeueable=running and bool(managed) and can_requeue(fields),
            tres=None if running else _tres(fields, shape.nodes, each, members, exclusive),
            cant_start=(
                fields["Reservation"] != "(null)"
                or not fitting
                or (names_all and not named)
                or len(not_on) == len(self._names)
            ),
        )

    def hosting(self, hosts: str) -> tuple[str, ...]:
        """The group of the first of these nodes that is in one."""
        nodes = filter(None, map(self._cluster.nodes.get, expand(hosts)))
        managed = (name for node in nodes for name in node.partitions if name in self._groups)
        return tuple(self._groups[name] for name in islice(managed, 1))

    def _excluded(self, fields: Fields) -> str:
        """Those that the job names, and those that lack its `--tmp`, sockets, cores or threads."""
        asked = (fields[name] for name in BUILD_FIELDS)
        least = tuple(resources.mebibytes(each) if each[:1].isdigit() else 0 for each in asked)
        return ",".join(filter(None, [fields["ExcNodes"], self._lacking(least)]))

    def _find_lacking(self, least: tuple[int, ...]) -> str:
        nodes = self._cluster.nodes.items()
        return hostlist(name for name, node in nodes if any(map(lt, node.build, least)))

    def _first_run(
        self, partitions: Sequence[str], needs: Needs, width: int, excluded: str
    ) -> tuple[str, ...]:
        """Neighbours in Slurm's order that `--contiguous` could start on, and so must stay."""
        members = self._members(partitions).difference(expand(excluded))
        nodes = self._cluster.nodes
        for fit, run in groupby(nodes, lambda n: n in members and needs.parts_on(nodes[n]) > 0):
            if fit and len(names := list(islice(run, width))) == width:
                return self.in_fleet(",".join(names))
        return ()

    def _one_block_s(self, fields: Fields, partition: str, nodes: int) -> float:
        if nodes == 1:
            return 0
        topology = self._cluster.partitions.get(partition, {}).get("Topology", "")
        if nodes <= self._cluster.topology.block_sizes.get(topology, 0):
            return inf
        return resources.seconds(fields["Wait4Switch"]) if fields["ReqSwitch"] == "1" else 0

    def _admits(self, partition: str, nodes: int) -> bool:
        most = self._cluster.partitions.get(partition, {}).get("MaxNodes", "")
        return not most.isdigit() or nodes <= int(most)

    def _takes_whole_nodes(self, fields: Fields) -> bool:
        config = self._cluster.config
        shares_memory = "MEMORY" in config.get("SelectTypeParameters", "")
        # Since `Exclusive` became a field of its own, an ordinary job has `OverSubscribe=NO`.
        asked = fields["Exclusive"] or fields["OverSubscribe"].replace("NO", "NODE")
        return (
            asked in ("NODE", "TOPO")
            or config.get("SelectType") == "select/linear"
            or (shares_memory and fields["MinMemory"] == "0")
        )

    def _in_fleet(self, hosts: str) -> tuple[str, ...]:
        names = expand(hosts) if "[" in hosts else hosts.split(",")
        return tuple(self._names[name] for name in names if name in self._names)

    def _members(self, partitions: Sequence[str]) -> frozenset[str]:
        return frozenset().union(*map(self._cluster.members, partitions))

    def _count_kinds(self, partitions: tuple[str, ...], excluded: str) -> Counter[SlurmNode]:
        """The nodes that a job may use. With no `partitions`, those of the whole cluster."""
        nodes = self._cluster.nodes
        names = self._members(partitions) if partitions else frozenset(nodes)
        return Counter(nodes[n] for n in sorted(names.difference(expand(excluded))) if n in nodes)

    def _confine(
        self, partitions: tuple[str, ...], not_on: tuple[str, ...]
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """`only_on` and `not_on` for a job of these partitions. Each job repeats the shorter."""
        members = self._members(partitions)
        inside = {ours for name, ours in self._names.items() if name in members} - set(not_on)
        outside = set(self._names.values()) - inside
        if 0 < len(inside) <= len(outside):
            return tuple(sorted(inside)), ()
        return (), tuple(sorted(outside))

    def _including(
        self, named: tuple[str, ...], partitions: Sequence[str], kinds: Collection[SlurmNode]
    ) -> tuple[str, ...]:
        if not kinds:
            return named
        larger = (n for n in self._members(partitions) if self._cluster.nodes.get(n) in kinds)
        return tuple(sorted({*named, *self.in_fleet(",".join(larger))}))


def _needs(fields: Fields, running: bool, exclusive: bool) -> Needs:
    total = resources.tres_in(fields["tres-alloc"])
    shown = max(1, int(fields["NumNodes"].partition("-")[0]))
    least = shown if running else total.get("node") or shown
    most = int(fields["MaxNodes"]) if fields["MaxNodes"].isdigit() else shown
    tasks = int(fields["NumTasks"]) if fields["NumTasks"].isdigit() else least
    on_each = resources.gres_in(fields["tres-per-node"])
    in_all = resources.gres_in(fields["tres-per-job"])
    for name, count in resources.gres_in(fields["tres-per-task"]).items():
        in_all[name] = max(in_all[name], count * max(tasks, least))
    on_each |= resources.gres_in(fields["tres-per-socket"])
    # A job that runs may have more than it would need again: all of a node's GPUs, and their type.
    allocated = resources.gpus_in("" if running and exclusive else fields["tres-alloc"])
    kinds = {name.partition(":")[2] for name in (*on_each, *in_all) if name.startswith("gpu:")}
    kinds.update(filter(None, () if running else allocated))
    on_each, in_all = _any_gpu(on_each), _any_gpu(in_all)
    parts = max(tasks, least, in_all["gpu"] if fields["tres-per-task"] == "N/A" else 0)
    # An allocation lists its GPUs twice: in all, and by type.
    if (gpus := allocated[""] or allocated.total()) > on_each["gpu"] * least:
        in_all["gpu"] = max(in_all["gpu"], gpus)
    in_all["cpu"] = int(fields["NumCPUs"].partition("-")[0])
    on_each["cpu"] = int(fields["MinCpus"])
    # MinMemory is for a node or for a CPU, and doesn't say which. 0 is all that a node has.
    on_each["mem"] = resources.mebibytes(fields["MinMemory"])
    if total.get("mem", 0) > on_each["mem"] * least > 0:
        in_all["mem"] = total["mem"]
    if running and exclusive and fields["cpus-per-task"].isdigit():
        # It was given all of its nodes' CPUs, and memory for each if it asked by the CPU.
        asked = max(tasks * int(fields["cpus-per-task"]), on_each["cpu"] * least)
        if asked < in_all["cpu"]:
            is_by_cpu = in_all["mem"] == on_each["mem"] * in_all["cpu"]
            in_all["mem"] = on_each["mem"] * asked if is_by_cpu else in_all["mem"]
            in_all["cpu"] = asked
    return Needs(
        least_nodes=least,
        # Before 26.05 a job that names no number of nodes shows Slurm's guess as its most.
        most_nodes=parts if least == 1 < most else max(least, most),
        parts=parts,
        in_all=in_all,
        on_each=on_each,
        gpu_type=kinds.pop() if len(kinds) == 1 else None,
        clauses=resources.on_every_node(fields["Feature"], least),
    )


def _any_gpu(gres: Counter[str]) -> Counter[str]:
    merged: Counter[str] = Counter()
    for name, count in gres.items():
        merged["gpu" if name.startswith("gpu:") else name] += count
    return merged


def _tres(
    fields: Fields,
    nodes: int,
    each: Mapping[str, int],
    members: Collection[SlurmNode],
    exclusive: bool,
) -> dict[str, float]:
    tres: dict[str, float] = dict(resources.tres_in(fields["tres-alloc"]))
    tres |= {f"license/{name}": n for name, n in resources.licenses_in(fields["Licenses"]).items()}
    fitting = [n for n in members if n.cpus >= each["cpu"] and n.gpus >= each.get("gpu", 0)]
    tres["node"] = nodes
    if fitting and exclusive:
        tres["cpu"] = nodes * min(node.cpus for node in fitting)
        tres["gres/gpu"] = nodes * min(node.gpus for node in fitting)
    elif fitting and nodes == 1:
        # A node counts once, however many of a user's jobs share it.
        tres["node"] = 1 / max(_at_once(node, each) for node in fitting)
    return tres


def _at_once(node: SlurmNode, each: Mapping[str, int]) -> int:
    has = {"cpu": node.cpus, "mem": node.memory_mib, "gpu": node.gpus}
    return max(1, min((has[name] // each[name] for name in has if each.get(name)), default=1))
