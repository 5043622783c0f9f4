"""What each step asks the controller to do with each node."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from reconciler.drivers.interface import Context, Sighting
from reconciler.drivers.naming import Names
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.fences import Fence, cutoff_name, old_destination, time_limit_name
from reconciler.drivers.slurm.loans import stays_listed
from reconciler.drivers.slurm.overlaps import served_by
from reconciler.drivers.slurm.reservations import UNRESERVED, Reserved, by_node
from reconciler.drivers.slurm.running import Running
from reconciler.drivers.slurm.writes import Order
from reconciler.model.plan import Move
from reconciler.model.snapshot import why_barred


class Orders:
    """Made from the last reading. The write itself looks for any hold that is newer than that."""

    def __init__(
        self,
        cluster: Cluster,
        names: Names,
        seen: Mapping[str, Sighting],
        partitions: Mapping[str, str],
        context: Context,
    ) -> None:
        """`partitions` is by group."""
        fences, self._owners = context.fences, context.owners
        self._cluster, self._names, self._seen = cluster, names, seen
        self._partitions, self._fleet = partitions, fences.fleet
        self._inherited = frozenset(fences.inherited)
        self._reserved = by_node(cluster.reservations, fences.fleet, cluster.time)

    def drain(self, moves: Sequence[Move]) -> Iterator[Order]:
        for move, alias, seen, reserved in self._known(moves):
            # A fence takes nothing from a hold, and must outlast it on a node that is to stay out.
            stays_out = move.cause in ("conflict", "settle") or move.is_removal
            forced = seen.drained or stays_out
            if reserved.foreign or (reserved.active and not forced):
                continue
            fence = Fence(self._fleet, move.destination or "", away=not seen.groups)
            lent = move.destination is not None and move.destination not in self._partitions
            mark = "" if lent and seen.anchored else self._mark(move, alias)
            yield Order(alias, fence.name, forced, _is_ours(seen, reserved), mark)

    def take_over(self, moves: Sequence[Move]) -> Iterator[Order]:
        """Fence only the nodes that have a drain of release 0.1."""
        return self.drain(
            [move for move, alias, *_ in self._known(moves) if self._mark(move, alias)]
        )

    def remove(self, moves: Sequence[Move]) -> Iterator[Order]:
        for move, alias, seen, reserved in self._known(moves):
            limit = self._limit(move.node, None, reserved)
            if move.cause == "retire":
                if not why_barred(seen.barred, None):
                    yield Order(alias, "", forced=True, limit=limit)
            elif seen.drained and not reserved.foreign:
                fence = Fence(self._fleet, move.destination or "", away=True)
                mark = self._mark(move, alias)
                yield Order(alias, fence.name, fenced=True, mark=mark, limit=limit)

    def add(self, moves: Sequence[Move]) -> Iterator[Order]:
        for move, alias, seen, reserved in self._known(moves):
            retire = move.cause == "retire"
            held = reserved.foreign or (reserved.active and not seen.drained)
            if (retire or not held) and not why_barred(seen.barred, move.destination):
                yield Order(
                    alias,
                    ",".join(self._partitions_for(move, seen)),
                    retire,
                    _is_ours(seen, reserved),
                    self._mark(move, alias),
                    self._limit(move.node, move.destination, reserved),
                )

    def cut_off(self, moves: Sequence[Move]) -> Iterator[Order]:
        for move, alias, *_ in self._known(moves):
            yield Order(alias, cutoff_name(self._fleet, move.cutoff) if move.cutoff else "")

    def evict(self, moves: Sequence[Move], requeueing: Collection[str]) -> Iterator[Order]:
        running = Running(self._cluster, requeueing)
        for move, alias, seen, _ in self._known(moves):
            jobs = running.to_requeue(alias, self._partitions[move.source or ""])
            if jobs and seen.drained and not (seen.held or seen.awaited):
                yield Order(alias, ",".join(jobs), fenced=True, mark=self._mark(move, alias))

    def stop(self, moves: Sequence[Move]) -> Iterator[Order]:
        running, ending = Running(self._cluster, ()), cache(self._ending_with)
        for move, alias, seen, _ in self._known(moves):
            jobs = running.to_stop(alias, ending(self._partitions[move.source or ""]))
            if jobs and seen.drained and not seen.held:
                yield Order(alias, ",".join(jobs), fenced=True, mark=self._mark(move, alias))

    def _ending_with(self, partition: str) -> set[str]:
        """It, the partitions outside the policy whose jobs count for it, and the scavengers."""
        managed = self._partitions.values()
        others = self._cluster.partitions.keys() - managed
        served = ((name, served_by(self._cluster, name, managed)) for name in others)
        return {partition, *(name for name, hosts in served if not hosts or hosts[0] == partition)}

    def _partitions_for(self, move: Move, seen: Sighting) -> list[str]:
        groups, owner = [move.destination] if move.destination else [], self._owners.get(move.node)
        if groups and owner and stays_listed(owner, seen, self._partitions):
            groups.append(owner.name)
        return [self._partitions[group] for group in dict.fromkeys(groups)]

    def _limit(self, node: str, group: str | None, reserved: Reserved) -> str | None:
        if node in self._owners and (seconds := self._owners[node].longest_job_s(group)):
            return time_limit_name(self._fleet, seconds)
        return "" if reserved.time_limits_s else None

    def revive(self, moves: Sequence[Move]) -> Iterator[Order]:
        for _, alias, seen, reserved in self._known(moves):
            if seen.drained and not (seen.busy or reserved.foreign):
                yield Order(alias, "all", fenced=True)

    def _known(self, moves: Sequence[Move]) -> Iterator[tuple[Move, str, Sighting, Reserved]]:
        for move in moves:
            if alias := self._names.in_scheduler.get(move.node):
                yield move, alias, self._seen[move.node], self._reserved.get(alias, UNRESERVED)

    def _mark(self, move: Move, alias: str) -> str:
        node = self._cluster.nodes.get(alias) if move.node in self._inherited else None
        return node.reason if node and old_destination(node.reason) is not None else ""


def _is_ours(seen: Sighting, reserved: Reserved) -> bool:
    """Whether a reservation of ours accounts for the node's RESERVED flag."""
    return seen.drained or seen.cutoff is not None or bool(reserved.time_limits_s)
