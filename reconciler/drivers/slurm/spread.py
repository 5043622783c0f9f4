"""How a pending job would spread over nodes.

`-n20` or `--gpus=6` says what a job needs in all, and squeue's count of nodes is then a guess: for
`-N2-4` it is 4. A `Job` needs a width, and the same of each node.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil

from reconciler.drivers.slurm.cluster import SlurmNode
from reconciler.model.frozen import frozen


@frozen
class Spread:
    nodes: int
    share: Fraction
    """Of the job, on each node."""
    larger: tuple[SlurmNode, ...] = ()
    """Kinds of node that must take more than that share."""


@frozen
class Needs:
    """Amounts are by name: `cpu`, `mem`, or a generic resource such as `gpu` or `shard:a100`."""

    least_nodes: int
    most_nodes: int
    parts: int
    """Into how many equal parts `in_all` can be cut."""
    in_all: Mapping[str, int]
    on_each: Mapping[str, int]
    gpu_type: str | None = None
    clauses: Sequence[frozenset[str]] = ()

    def of_node(self, shape: Spread) -> dict[str, int]:
        each = dict(self.on_each)
        for name, total in self.in_all.items():
            # What there is less of than parts, as the CPUs of `-N2 --gpus=3`, can't follow them.
            share = shape.share if total >= self.parts else Fraction(1, shape.nodes)
            each[name] = max(each.get(name, 0), ceil(total * share))
        return each

    def parts_on(self, node: SlurmNode) -> int:
        has = {"cpu": node.cpus, "mem": node.memory_mib, "gpu": node.gpus}
        if (
            any(self.on_each.get(name, 0) > amount for name, amount in has.items())
            or (self.gpu_type and self.gpu_type not in node.gpu_types)
            or any(clause.isdisjoint(node.features) for clause in self.clauses)
        ):
            return 0
        has |= {resource.name: resource.count for resource in node.resources}
        fitting = (has.get(name, 0) * self.parts // n for name, n in self.in_all.items() if n)
        return min(self.parts, *fitting)


def spread(needs: Needs, members: Counter[SlurmNode], others: Counter[SlurmNode]) -> Spread:
    """The narrowest that `members` could run. If they are too few, as if more like them came."""
    parts, least = needs.parts, needs.least_nodes
    if parts <= least:
        return Spread(least, Fraction(1, least))
    room = {kind: needs.parts_on(kind) for kind in members}
    kinds = sorted(filter(room.__getitem__, room), key=room.__getitem__, reverse=True)
    count = 0
    for kind in kinds:
        count += members[kind]
        if (nodes := max(least, ceil(parts / room[kind]))) <= min(count, needs.most_nodes):
            return _even(parts, nodes)
    count, left = 0, parts
    for i, kind in enumerate(kinds):
        more = max(ceil(left / room[kind]), least - count)
        if more <= members[kind] and count + more <= needs.most_nodes:
            return Spread(count + more, Fraction(ceil(left / more), parts), tuple(kinds[:i]))
        count, left = count + members[kind], left - members[kind] * room[kind]
    most = room[kinds[0]] if kinds else max(map(needs.parts_on, others), default=0)
    return _even(parts, max(least, min(needs.most_nodes, ceil(parts / (most or parts)))))


def _even(parts: int, nodes: int) -> Spread:
    return Spread(nodes, Fraction(ceil(parts / nodes), parts))
