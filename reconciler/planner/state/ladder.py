"""Nodes in the order of some amount, such as their memory."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from operator import or_

from reconciler.planner.state.nodeset import NONE, NodeSet

_RUN = 256


class Ladder:
    """Gives the nodes that have at least so much.

    A set for each of 100,000 amounts would take a gigabyte. So the steps are taken in runs, with
    one set for each run and one for each place in a run.
    """

    __slots__ = ("_places", "_runs", "sizes")

    def __init__(self, steps: Iterable[tuple[float, NodeSet]]) -> None:
        """Each amount, rising, with the nodes that have just that much."""
        self.sizes: list[float] = []
        runs: list[NodeSet] = []
        places: list[NodeSet] = []
        for step, (amount, nodes) in enumerate(steps):
            self.sizes.append(amount)
            if step < _RUN:
                places.append(NONE)
            if not step % _RUN:
                runs.append(NONE)
            runs[-1] |= nodes
            places[step % _RUN] |= nodes
        self._runs, self._places = _onward([*runs, NONE]), _onward(places)

    def at_least(self, amount: float) -> NodeSet:
        return self.from_step(bisect_left(self.sizes, amount))

    def from_step(self, step: int) -> NodeSet:
        if len(self.sizes) < _RUN:
            return self._places[step]
        run, place = divmod(step, _RUN)
        return self._runs[run + 1] | self._runs[run] & self._places[place]


def _onward(sets: list[NodeSet]) -> list[NodeSet]:
    """Each together with all that come after it."""
    return list(accumulate(reversed(sets), or_, initial=NONE))[::-1]
