"""Improving one placement: repairing overfull hosts, and lessening the traffic between hosts."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import islice

from reconciler.allocator.demand import Size
from reconciler.allocator.network import Links
from reconciler.allocator.packing import squeeze

_PASSES = 8
_SWAP_PARTNERS = 24
_ROOMY_HOSTS = 32


def traffic(links: Links, places: Sequence[int]) -> list[float]:
    """For each machine, the weight of its edges that leave its host."""
    return [
        sum([weight for other, weight in edges.items() if places[other] != host], 0.0)
        for edges, host in zip(links, places, strict=True)
    ]


class Layout:
    """A placement under change. A host's room is negative while it is overfull."""

    def __init__(
        self, links: Links, sizes: Sequence[Size], hosts: Sequence[Size], places: list[int]
    ) -> None:
        self._links, self._sizes, self._hosts = links, sizes, hosts
        self._places = [-1] * len(places)
        self._rooms = [list(host) for host in hosts]
        self._guests: list[dict[int, None]] = [{} for _ in hosts]
        for machine, host in enumerate(places):
            self._move(machine, host)

    def repaired(self) -> list[int] | None:
        """Relieve each overfull host of the machines that cost the least to send away."""
        roomy = sorted(range(len(self._hosts)), key=self._spare_share, reverse=True)
        for host in range(len(self._hosts)):
            if min(self._rooms[host]) < 0:
                self._relieve(host, roomy)
        if -1 not in self._places:
            return self._places
        return squeeze(self._sizes, self._hosts, [None if p < 0 else p for p in self._places])

    def polished(self) -> list[int]:
        """Move and swap machines for as long as that lessens the traffic."""
        restless = [m for m, weight in enumerate(traffic(self._links, self._places)) if weight]
        for _ in range(_PASSES):
            moved = [other for machine in restless for other in self._improve(machine)]
            restless = sorted({near for m in moved for near in (m, *self._links[m])})
        return self._places

    def _relieve(self, host: int, roomy: list[int]) -> None:
        queue = [(self._way_out(machine)[0], machine) for machine in self._guests[host]]
        heapify(queue)
        room = self._rooms[host]
        while min(room) < 0:
            loss, machine = heappop(queue)
            cpu, memory = self._sizes[machine]
            helps = (room[0] < 0 and cpu) or (room[1] < 0 and memory)
            if self._places[machine] != host or not helps:
                continue
            now, target = self._way_out(machine)
            if now > loss:
                heappush(queue, (now, machine))
                continue
            self._move(machine, self._any_room(machine, roomy) if target < 0 else target)
            for other in self._links[machine]:
                if self._places[other] == host:
                    heappush(queue, (self._way_out(other)[0], other))

    def _way_out(self, machine: int) -> tuple[float, int]:
        """The traffic that leaving adds, and the neighbours' host to go to, or -1 for none."""
        pulls = self._pulls(machine)
        stay = pulls.pop(self._places[machine], 0.0)
        open_to_it = [(pull, h) for h, pull in pulls.items() if h >= 0 and self._fits(machine, h)]
        pull, host = max(open_to_it, default=(0.0, -1))
        return stay - pull, host

    def _any_room(self, machine: int, roomy: list[int]) -> int:
        for index, host in enumerate(roomy[:_ROOMY_HOSTS]):
            if self._fits(machine, host):
                return host
            if not index:
                roomy.append(roomy.pop(0))
        return -1

    def _improve(self, machine: int) -> tuple[int, ...]:
        """Returns the machines that moved."""
        home, pulls = self._places[machine], self._pulls(machine)
        stay = pulls.pop(home, 0.0)
        for host in sorted(pulls, key=pulls.__getitem__, reverse=True)[:3]:
            if (gain := pulls[host] - stay) <= 0:
                break
            if self._fits(machine, host):
                self._move(machine, host)
                return (machine,)
            if (partner := self._partner(machine, host, gain)) is not None:
                self._move(partner, home)
                self._move(machine, host)
                return machine, partner
        return ()

    def _partner(self, machine: int, host: int, gain: float) -> int | None:
        """The guest of `host` that is best to swap with, if any swap gains."""
        home, best, most = self._places[machine], None, 1e-9
        for other in islice(reversed(self._guests[host]), _SWAP_PARTNERS):
            if self._fits(machine, host, other) and self._fits(other, home, machine):
                pulls = self._pulls(other)
                between = self._links[machine].get(other, 0.0)
                total = gain + pulls.get(home, 0.0) - pulls.get(host, 0.0) - 2 * between
                if total > most:
                    best, most = other, total
        return best

    def _pulls(self, machine: int) -> dict[int, float]:
        pulls: dict[int, float] = {}
        for other, weight in self._links[machine].items():
            host = self._places[other]
            pulls[host] = pulls.get(host, 0.0) + weight
        return pulls

    def _fits(self, machine: int, host: int, leaving: int | None = None) -> bool:
        size, room = self._sizes[machine], self._rooms[host]
        freed = (0, 0) if leaving is None else self._sizes[leaving]
        return size[0] <= room[0] + freed[0] and size[1] <= room[1] + freed[1]

    def _spare_share(self, host: int) -> float:
        pairs = zip(self._rooms[host], self._hosts[host], strict=True)
        return min((room / whole for room, whole in pairs if whole), default=0.0)

    def _move(self, machine: int, host: int) -> None:
        """-1 is no host."""
        cpu, memory = self._sizes[machine]
        if (old := self._places[machine]) >= 0:
            del self._guests[old][machine]
            self._rooms[old][0] += cpu
            self._rooms[old][1] += memory
        self._places[machine] = host
        if host >= 0:
            self._guests[host][machine] = None
            self._rooms[host][0] -= cpu
            self._rooms[host][1] -= memory
