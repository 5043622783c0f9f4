"""Percentages, counts and `rest`, turned into whole nodes by largest remainder."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import combinations
from math import ceil

from reconciler.model.frozen import frozen
from reconciler.model.policy import Amount

Exact = dict[str, Fraction]


@frozen
class Rounded:
    """Whole numbers, but for a tie: `extra` of the `tied` get one more. None is what is left."""

    floors: Mapping[str, int]
    tied: tuple[str | None, ...] = ()
    extra: int = 0

    def outcomes(self) -> Iterator[dict[str, int]]:
        for winners in combinations(self.tied, self.extra):
            yield {name: floor + (name in winners) for name, floor in self.floors.items()}


def portions(amounts: Mapping[str, Amount], total: int) -> Exact:
    """When there is too little for all, counts come before percentages, and `rest` comes last."""
    exact: Exact = {}
    left = Fraction(total)
    for unit in ("count", "percent"):
        asked = {name: each.of(total) for name, each in amounts.items() if each.unit == unit}
        if (together := sum(asked.values())) > left:
            asked = {name: value * left / together for name, value in asked.items()}
        left -= min(together, left)
        exact |= asked
    rest = [name for name, each in amounts.items() if each.unit == "rest"]
    return exact | {name: left / len(rest) for name in rest}


def largest_remainder(exact: Exact, left: Fraction) -> Rounded:
    """`left` is what was meant to go to nobody. It takes part in the rounding too."""
    floors = {name: int(value) for name, value in exact.items()}
    remainders: dict[str | None, Fraction] = {
        name: exact[name] % 1 for name in sorted(exact) if exact[name].denominator > 1
    }
    if not remainders:
        return Rounded(floors)
    if left % 1:
        remainders[None] = left % 1
    extra = ceil(sum(remainders.values()))
    cutoff = sorted(remainders.values())[-extra]
    ahead = [name for name, remainder in remainders.items() if remainder > cutoff]
    tied = [name for name, remainder in remainders.items() if remainder == cutoff]
    if len(ahead) + len(tied) == extra:
        ahead, tied = ahead + tied, []
    floors = {name: floor + (name in ahead) for name, floor in floors.items()}
    return Rounded(floors, tuple(tied), extra - len(ahead))
