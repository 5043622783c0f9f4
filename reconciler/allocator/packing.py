"""Packing items with several sizes each, such as CPU and memory, into few bins.

A greedy fill comes first. Then one bin after another is emptied into the rest: an item that fits
nowhere pushes out the one or two that are easiest to place again, and counts as harder each time.
Effort is counted in comparisons, not seconds, so the same input always gives the same answer.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import accumulate
from math import inf
from operator import mul, sub
from random import Random

Vector = Sequence[int]

_EFFORT = 3_500_000
_EFFORT_PER_ITEM = 1_000
_WINDOW = 64
"""How many bins are searched for an eviction."""
_CHOICES = 16
"""How many kinds of item are compared for each place in a bin."""


def pack(items: Sequence[Vector], bins: Sequence[Vector]) -> list[int] | None:
    """Each item's bin, or None if no way was found."""
    packer = _Packer(items, bins, 1)
    if not packer.insert(packer.fill()):
        return None
    best = packer.assignment()
    while packer.drop_a_bin():
        best = packer.assignment()
    return best


def squeeze(
    items: Sequence[Vector], bins: Sequence[Vector], start: Sequence[int | None] | None = None
) -> list[int] | None:
    """Any packing at all. It keeps what it can of a `start` that fits."""
    packer = _Packer(items, bins, 0.1 if start is None else 1)
    if start is None:
        left = packer.fill()
    else:
        left = [item for item, place in enumerate(start) if place is None]
        for item, place in enumerate(start):
            if place is not None:
                packer.put(item, place)
    return packer.assignment() if packer.insert(left) else None


def scarcity(items: Sequence[Vector], bins: Sequence[Vector]) -> list[float]:
    """Weights that make one number of a size, led by the dimension that is nearly used up."""
    pairs = zip(map(sum, zip(*items, strict=True)), map(sum, zip(*bins, strict=True)), strict=False)
    scale = [(need / have) ** 4 / have if have else 0.0 for need, have in pairs]
    return [weight / (max(scale) or 1) for weight in scale]


class _Packer:
    """A vector is one integer, with a guard bit above each field.

    Taking an item from a bin's room clears a guard bit wherever it doesn't fit, so one subtraction
    compares every dimension.
    """

    def __init__(self, items: Sequence[Vector], bins: Sequence[Vector], effort: float) -> None:
        self._items, self._bins = items, bins
        self._totals = [sum(column) for column in zip(*items, strict=True)]
        supply = [sum(column) for column in zip(*bins, strict=True)] or self._totals
        self._scale = scarcity(items, bins)
        self._width = max([0, *self._totals, *supply]).bit_length() + 2
        self._guards = self._code([1 << self._width - 1] * len(supply))
        known = {item: (self._code(item), self._bulk(item)) for item in set(map(tuple, items))}
        self._size = [known[tuple(item)][0] for item in items]
        self._volume = [known[tuple(item)][1] for item in items]
        self._hardness = self._volume.copy()
        self._capacity = [self._code(room) | self._guards for room in bins]
        self._roominess = [self._bulk(room) for room in bins]
        self._room = self._capacity.copy()
        self._contents: list[list[int]] = [[] for _ in bins]
        self._open = sorted(range(len(bins)), key=lambda place: -self._share(bins[place]))
        self._random = Random(0).random
        self._effort = effort * min(
            _EFFORT + _EFFORT_PER_ITEM * len(items), 2_000 + 600 * len(items) ** 2
        )

    def assignment(self) -> list[int]:
        places = [0] * len(self._size)
        for place, items in enumerate(self._contents):
            for item in items:
                places[item] = place
        return places

    def put(self, item: int, place: int) -> None:
        self._contents[place].append(item)
        self._room[place] -= self._size[item]

    def fill(self) -> list[int]:
        """Fill one bin after another. Returns the items left over."""
        alike: dict[int, list[int]] = {}
        for item in reversed(range(len(self._size))):
            alike.setdefault(self._size[item], []).append(item)
        kinds = sorted(alike.values(), key=lambda kind: self._volume[kind[0]])
        left = self._totals.copy()
        for place in self._handiest_bins(left):
            if not kinds:
                break
            self._fill_one(place, kinds)
            for item in self._contents[place]:
                left[:] = map(sub, left, self._items[item])
        return [item for kind in kinds for item in kind]

    def insert(self, items: Iterable[int]) -> bool:
        pool = [(-self._hardness[item], item) for item in items]
        heapify(pool)
        while pool and self._effort > 0:
            _, item = heappop(pool)
            place = self._tightest_fit(item)
            if place is None:
                self._hardness[item] += self._volume[item] * (0.1 + 0.2 * self._random())
                place, evicted = self._cheapest_eviction(item) or self._any_eviction(item)
                if place is None:
                    return False
                for other in evicted:
                    self._contents[place].remove(other)
                    self._room[place] += self._size[other]
                    heappush(pool, (-self._hardness[other], other))
            self.put(item, place)
        return not pool

    def drop_a_bin(self) -> bool:
        """After a failure the packing is broken, and only earlier assignments hold."""
        self._open = [place for place in self._open if self._contents[place]]
        self._hardness = self._volume.copy()
        supply = [sum(column) for column in zip(*(self._bins[p] for p in self._open), strict=True)]
        spare = [have - need for have, need in zip(supply, self._totals, strict=False)]
        for place in sorted(self._open, key=lambda p: (self._roominess[p], self._filled(p))):
            if self._effort > 0 and self._is_spare(place, spare):
                self._open.remove(place)
                items, self._contents[place] = self._contents[place], []
                return self.insert(items)
        return False

    def _is_spare(self, place: int, spare: Vector) -> bool:
        if any(room > most for room, most in zip(self._bins[place], spare, strict=True)):
            return False
        self._effort -= len(self._open) * 5
        others = {self._capacity[other] for other in self._open if other != place}
        items = self._contents[place]
        return all(any(self._fits(item, room) for room in others) for item in items)

    def _handiest_bins(self, left: Vector) -> Iterator[int]:
        """Every bin once: next, one that is large where most is `left` to pack by then."""
        queues = [self._open[::-1]]
        queues += [sorted(queues[0], key=lambda p: self._bins[p][d]) for d in range(len(left))]
        taken: set[int] = set()
        for _ in self._open:
            for queue in queues:
                while queue[-1] in taken:
                    queue.pop()
            need = [
                (rest / (whole or 1)) ** 8 for rest, whole in zip(left, self._totals, strict=True)
            ]
            heads = (queue[-1] for queue in queues)
            place = max(heads, key=lambda p: self._share(list(map(mul, self._bins[p], need))))
            taken.add(place)
            yield place

    def _fill_one(self, place: int, kinds: list[list[int]]) -> None:
        """The largest dot product with the room uses up every dimension evenly."""
        room = list(self._bins[place])
        while choices := self._choices(place, self._bulk(room), kinds):
            pull = [
                free / (total or 1) ** 2 for free, total in zip(room, self._totals, strict=True)
            ]
            index = max(choices, key=lambda i: sum(map(mul, self._items[kinds[i][0]], pull)))
            item = kinds[index].pop()
            if not kinds[index]:
                del kinds[index]
            self.put(item, place)
            room = list(map(sub, room, self._items[item]))

    def _choices(self, place: int, free: float, kinds: list[list[int]]) -> list[int]:
        """A few kinds of item that fit, from the largest down in lengthening strides."""
        index = bisect_right(kinds, free * (1 + 1e-6) + 1e-9, key=self._volume_of_kind) - 1
        room, size, guards = self._room[place], self._size, self._guards
        found: list[int] = []
        looks = 0
        while index >= 0 and len(found) < _CHOICES:
            if (room - size[kinds[index][0]]) & guards == guards:
                found.append(index)
            looks += 1
            index -= 1 + looks // 8 + len(found) * len(kinds) // (8 * _CHOICES)
        return found

    def _tightest_fit(self, item: int) -> int | None:
        size, room, guards = self._size[item], self._room, self._guards
        self._effort -= len(self._open) // 2 + 20
        places = [place for place in self._open if (room[place] - size) & guards == guards]
        self._effort -= sum(len(self._contents[place]) for place in places)
        return min(places, key=lambda p: self._roominess[p] - self._filled(p), default=None)

    def _cheapest_eviction(self, item: int) -> tuple[int, list[int]] | None:
        size, hardness, guards = self._size, self._hardness, self._guards
        best, least, steps = None, inf, 0
        for place in self._some_bins():
            lack, contents = self._room[place] - size[item], self._contents[place]
            contents.sort(key=hardness.__getitem__)
            steps += 3 + len(contents)
            for position, first in enumerate(contents):
                cost = hardness[first]
                if cost >= least or steps > self._effort:
                    break
                # A field that is short borrows from its guard bit, and adding pays it back.
                rest = lack + size[first]
                if rest & guards == guards:
                    if size[first] != size[item]:
                        best, least = (place, [first]), cost
                    continue
                steps += 2
                for second in contents[:position]:
                    steps += 1
                    if cost + hardness[second] >= least:
                        break
                    if (rest + size[second]) & guards == guards:
                        best, least = (place, [first, second]), cost + hardness[second]
        self._effort -= steps
        return best

    def _some_bins(self) -> list[int]:
        """Among very many, a run of them is nearly as good to choose from as all."""
        count = len(self._open)
        start = int(self._random() * count)
        return [self._open[(start + step) % count] for step in range(min(count, _WINDOW))]

    def _any_eviction(self, item: int) -> tuple[int | None, list[int]]:
        """For an item that no two others make way for."""
        places = [place for place in self._open if self._fits(item, self._capacity[place])]
        if not places:
            return None, []
        place = places[int(self._random() * len(places))]
        contents = sorted(self._contents[place], key=lambda other: -self._volume[other])
        rooms = accumulate((self._size[other] for other in contents), initial=self._room[place])
        return place, contents[: next(n for n, room in enumerate(rooms) if self._fits(item, room))]

    def _fits(self, item: int, room: int) -> bool:
        return (room - self._size[item]) & self._guards == self._guards

    def _filled(self, place: int) -> float:
        return sum(map(self._volume.__getitem__, self._contents[place]))

    def _volume_of_kind(self, kind: list[int]) -> float:
        return self._volume[kind[0]]

    def _code(self, vector: Vector) -> int:
        return sum(amount << self._width * field for field, amount in enumerate(vector))

    def _share(self, vector: Sequence[float]) -> float:
        return sum(part / (total or 1) for part, total in zip(vector, self._totals, strict=False))

    def _bulk(self, vector: Vector) -> float:
        return sum(amount * scale for amount, scale in zip(vector, self._scale, strict=False))
