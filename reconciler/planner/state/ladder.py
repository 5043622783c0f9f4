"""Nodes in the order of some amount, such as their memory."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from operator import or_

from reconciler.planner.state.nodeset import NONE, NodeSet, by_key

_RUN = 256


class Ladder:
    """Gives the nodes that have at least so much.

    A set for each of 100,000 amounts would take a gigabyte. So the steps are taken in runs, with
    one set for each run and one for each place in a run.
    """

    __slots__ = ("_places", "_runs", "sizes")

    def __init__(self, amounts: Sequence[float]) -> None:
        """From each node's amount."""
        self.sizes = sorted(set(amounts))
        step_of = {amount: step for step, amount in enumerate(self.sizes)}
        steps = list(map(step_of.__getitem__, amounts))
        is_long = len(self.sizes) >= _RUN
        self._places = _onward([step % _RUN for step in steps] if is_long else steps)
        self._runs = [*_onward([step // _RUN for step in steps]), NONE] if is_long else []

    def at_least(self, amount: float) -> NodeSet:
        return self.from_step(bisect_left(self.sizes, amount))

    def from_step(self, step: int) -> NodeSet:
        if not self._runs:
            return self._places[step]
        run, place = divmod(step, _RUN)
        return self._runs[run + 1] | self._runs[run] & self._places[place]


def _onward(steps: list[int]) -> list[NodeSet]:
    """For each step, and one more, the nodes that are on it or past it."""
    falling = (nodes for _, nodes in sorted(by_key(steps).items(), reverse=True))
    return list(accumulate(falling, or_, initial=NONE))[::-1]
