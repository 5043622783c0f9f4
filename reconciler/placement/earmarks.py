"""Work that can run on many nodes leaves the few that other work needs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from reconciler.placement.masks import each, union


class Earmarks:
    def __init__(
        self, usable: Mapping[int, int], cohorts: Sequence[int], asked: Sequence[int], empty: int
    ) -> None:
        """`usable` are each cohort's nodes. `cohorts` and `asked` are by ticket."""
        self._sizes: list[int] = []
        self._earmarked = [0]
        """For the first so many sets of usable nodes, from the smallest up."""
        if not empty or len(set(usable.values())) < 2:
            return
        slots = dict.fromkeys(usable, 0)
        for cohort, count in zip(cohorts, asked, strict=True):
            slots[cohort] += count
        wanted: Counter[int] = Counter()
        for cohort, nodes in usable.items():
            wanted[nodes] += slots[cohort]
        for nodes in sorted(wanted, key=lambda nodes: (nodes.bit_count(), nodes)):
            free = nodes & empty & ~self._earmarked[-1]
            if free.bit_count() > wanted[nodes]:
                free = union(1 << node for node in islice(each(free), wanted[nodes]))
            self._sizes.append(nodes.bit_count())
            self._earmarked.append(self._earmarked[-1] | free)

    def open_to(self, usable: int) -> int:
        """The nodes that no job with fewer than these to choose from is waiting for."""
        if not self._sizes:
            return -1
        return ~self._earmarked[bisect_left(self._sizes, usable.bit_count())]
