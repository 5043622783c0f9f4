"""First fit, last fit, round next fit and random: the order in which places are tried."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from random import Random

FITS = ("first_fit", "last_fit", "round_next_fit", "random")


class Fit:
    """Chooses among places numbered from 0, be they nodes for a group or hosts for some work.

    `cursor` is the place that was taken last. Round next fit goes on after it.
    """

    __slots__ = ("_algorithm", "_random", "cursor")

    def __init__(self, algorithm: str, *, seed: int = 0, cursor: int = -1) -> None:
        self._algorithm = algorithm
        self._random = Random(seed) if algorithm == "random" else None
        self.cursor = cursor

    def order(self, size: int) -> Iterable[int]:
        """Every place once. A caller that takes one sets `cursor`."""
        if self._random:
            return _shuffled(size, self._random)
        if self._algorithm == "last_fit":
            return range(size - 1, -1, -1)
        if self._algorithm == "round_next_fit" and self.cursor < size:
            return chain(range(self.cursor + 1, size), range(self.cursor + 1))
        return range(size)

    def pick(self, size: int, fits: Callable[[int], bool]) -> int | None:
        """Take the first place in order that fits."""
        for place in self.order(size):
            if fits(place):
                self.cursor = place
                return place
        return None


def _shuffled(size: int, random: Random) -> Iterator[int]:
    """Fisher-Yates, lazily: most callers stop after a few places."""
    swapped: dict[int, int] = {}
    for left in range(size, 0, -1):
        # Only `random()` is promised to give the same numbers on every version of Python.
        drawn = int(random.random() * left)
        yield swapped.get(drawn, drawn)
        swapped[drawn] = swapped.get(left - 1, left - 1)
