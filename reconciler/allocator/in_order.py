"""Algorithms 1 to 4: each machine in the file's order goes to the first host found to fit."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from reconciler.allocator.demand import Size
from reconciler.planner.state.fits import Fit


def place_in_order(
    machines: Sequence[Size], algorithm: str, start: int, capacities: list[Size]
) -> list[int] | None:
    """`start` is the host that round next fit tries first, or the seed of random."""
    fit = Fit(algorithm, seed=start, cursor=start % len(capacities) - 1)
    rooms = [[cpu, memory, host] for host, (cpu, memory) in enumerate(capacities)]
    places = []
    for size, (least_cpu, least_memory) in zip(machines, _least_to_come(machines), strict=True):
        if (index := fit.pick(len(rooms), partial(_fits, rooms, *size))) is None:
            return None
        room = rooms[index]
        room[0] -= size[0]
        room[1] -= size[1]
        places.append(room[2])
        # Leaving out a full host changes no answer, and spares every later machine a look at it.
        if room[0] < least_cpu or room[1] < least_memory:
            del rooms[index]
            fit.cursor = index - 1
    return places


def _fits(rooms: list[list[int]], cpu: int, memory: int, index: int) -> bool:
    room = rooms[index]
    return room[0] >= cpu and room[1] >= memory


def _least_to_come(machines: Sequence[Size]) -> list[Size]:
    backwards = accumulate(reversed(machines), lambda a, b: (min(a[0], b[0]), min(a[1], b[1])))
    return list(backwards)[::-1]
