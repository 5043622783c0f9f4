"""The nodes that a Slurm partition must go on listing for the jobs in its queue.

Slurm holds a job as BadConstraints once its partition lists too few nodes that fit it, even if they
come back. A node that is held, removed or lent to another system stays listed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import nlargest

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.placement.board import Board
from reconciler.placement.hardware import Hardware, Layout, is_met, is_vague
from reconciler.placement.masks import each, union

_Need = tuple[tuple[str, Layout], ...]
"""Layouts in partitions, any one of which will do for a job."""


def stays_listed(groups: Mapping[str, Group], partition: str, destination: str | None) -> bool:
    if destination is None:
        return False
    return destination == partition or groups[destination].system != groups[partition].system


class Listings:
    """A node that has yet to join doesn't count, since it may arrive after another has left."""

    def __init__(
        self,
        board: Board,
        hardware: Hardware,
        groups: Mapping[str, Group],
        jobs: Iterable[Job],
        retiring: int = 0,
    ) -> None:
        self._board, self._hardware, self._groups = board, hardware, groups
        self.retiring = retiring
        """Nodes aside that leave their partition."""
        self._start = {name: board.origin[name] for name, group in groups.items() if group.system}
        for number, node in enumerate(hardware.nodes if self._start else ()):
            is_aside = number >= len(board.nodes)
            # Of a node that could not be read, we can't tell which jobs it fits.
            if (is_aside or node.listed_in) and (node.cpus or node.state != "unknown"):
                for name in self._start.keys() & {node.group, *node.listed_in}:
                    self._start[name] |= 1 << number
        self._hosts = {
            partition: [name for name in groups if stays_listed(groups, partition, name)]
            for partition in self._start
        }
        self._needs: dict[str, dict[_Need, list[Job]]] = {}
        alike: dict[object, list[Job]] = {}
        for job in jobs if self._start else ():
            alike.setdefault((job.group, job.also_in, hardware.shape(job)), []).append(job)
        for same in alike.values():
            for need in self._needs_of(same):
                for partition in dict(need):
                    self._needs.setdefault(partition, {}).setdefault(need, []).extend(same)
        self._witnesses: dict[str, tuple[int, int]] = {}

    def _needs_of(self, alike: list[Job]) -> Iterator[_Need]:
        job = alike[0]
        options = [
            (name, tuple((nodes & self._start[name], count) for nodes, count in layout))
            for name in (job.group, *job.also_in)
            if name in self._start
            for layout in self._hardware.layouts(job)
        ]
        met = tuple(option for option in options if is_met(option[1], -1))
        if met and not is_vague(job):
            yield met
            return
        # We can't tell how it would run, so it keeps all that it may need. Slurm gets over a
        # partition that is merely too small, and two such jobs must not keep nodes from each other.
        in_use = self._hardware.named(name for other in alike for name in other.runs_on)
        for name, layout in options:
            nodes = layout[0][0] | in_use & self._start[name]
            is_too_small = self._start[name].bit_count() < job.nodes
            if nodes:
                yield ((name, ((nodes, 1 if is_too_small else nodes.bit_count()),)),)

    def _listed(self, partition: str) -> int:
        board = self._board
        still = ~board.all & ~self.retiring | board.members[None] & board.origin[None]
        return self._start[partition] & (
            still | union(map(board.members.__getitem__, self._hosts[partition]))
        )

    def dependants(self, node: int, destination: str | None) -> list[tuple[Job, str]]:
        """The jobs that this move would strand, each with its partition."""
        unmet = self._unmet(1 << node, destination, self._homes(node))
        return [(job, partition) for _, jobs, partition in unmet for job in jobs]

    def strands(self, node: int, destination: str | None) -> bool:
        return any(self._unmet(1 << node, destination, self._homes(node)))

    def must_stay(self, nodes: int, destination: str | None) -> int:
        """How many of these nodes can't go there."""
        lacks: dict[str, int] = {}
        for short, _, partition in self._unmet(nodes, destination, self._needs):
            lacks[partition] = max(short, lacks.get(partition, 0))
        return sum(lacks.values())

    def _homes(self, node: int) -> list[str]:
        state = self._hardware.nodes[node]
        return [name for name in (state.group, *state.listed_in) if name and name in self._needs]

    def _unmet(
        self, nodes: int, destination: str | None, partitions: Iterable[str]
    ) -> Iterator[tuple[int, list[Job], str]]:
        """For each need that they would leave unmet, how many of them it takes to meet it."""
        for partition in partitions:
            if not nodes & self._start[partition] or destination in self._hosts[partition]:
                continue
            listed = self._listed(partition)
            if not nodes & self._at_risk(partition, listed):
                continue
            after = listed & ~nodes
            for need, jobs in self._needs[partition].items():
                if any(
                    is_met(way, after if at == partition else self._listed(at)) for at, way in need
                ):
                    continue
                lacks = (_lacks(way, after, nodes) for at, way in need if at == partition)
                if short := min(filter(None, lacks), default=0):
                    yield short, jobs, partition

    def _at_risk(self, partition: str, listed: int) -> int:
        """A few nodes for each need vouch for the rest, for as long as all of them stay."""
        witnesses, unmet = self._witnesses.get(partition, (-1, 0))
        if witnesses & listed != witnesses:
            witnesses = unmet = 0
            ways = (way for need in self._needs[partition] for at, way in need if at == partition)
            for nodes, count in {term for way in ways for term in way}:
                rest = have = nodes & listed
                if have.bit_count() < count:
                    unmet |= nodes
                    continue
                for _ in range(count):
                    rest &= rest - 1
                witnesses |= have ^ rest
            self._witnesses[partition] = witnesses, unmet
        return witnesses | unmet

    def choose(self, reluctance: Callable[[int], tuple[object, ...]]) -> dict[str | None, int]:
        """Nodes that meet every need, and would leave last anyway, by where they must not go."""
        board = self._board
        chosen = dict.fromkeys(self._needs, (board.pinned | ~board.all) & ~self.retiring)
        needs = {need for each_need in self._needs.values() for need in each_need}
        ways = {max(need, key=lambda way: way[1][0][0].bit_count()) for need in needs}
        terms = {(nodes.bit_count(), at, nodes, count) for at, way in ways for nodes, count in way}
        for _, partition, nodes, count in sorted(terms):
            if (short := count - (nodes & chosen[partition]).bit_count()) > 0:
                others = each(nodes & board.all & ~chosen[partition])
                chosen[partition] |= union(1 << n for n in nlargest(short, others, key=reluctance))
        movable = board.all & ~board.pinned
        return {
            place: movable
            & union(nodes for at, nodes in chosen.items() if place not in self._hosts[at])
            for place in board.members
        }


def _lacks(layout: Layout, listed: int, leaving: int) -> int:
    return max(
        max(0, min(count - (nodes & listed).bit_count(), (nodes & leaving).bit_count()))
        for nodes, count in layout
    )
