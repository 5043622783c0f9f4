"""Which of a cluster's partitions become groups. A node is in one group, so none may overlap."""

from collections.abc import Iterable, Mapping
from math import inf

from reconciler.model.frozen import frozen

Members = Mapping[str, frozenset[str]]

_TRIAL_S = 2 * 3600
"""A partition with no longer a time limit is likely for trying jobs out."""


@frozen
class Partition:
    nodes: frozenset[str]
    default: bool = False
    secondary: bool = False
    """It takes no ordinary jobs just now, or other partitions may preempt them."""
    max_time_s: float = inf
    max_nodes: float = inf
    cpus: int = 0
    asked_cpus: float = 0
    """Of its running and waiting jobs."""

    @property
    def rank(self) -> tuple[float, ...]:
        """Of partitions that overlap, the one with the highest carries the work."""
        # A test job or two must not outweigh partitions that happen to be quiet.
        trial = self.max_time_s <= _TRIAL_S and self.asked_cpus < max(self.cpus, 1)
        usual = (not self.secondary, not trial, self.asked_cpus, self.default)
        return (len(self.nodes), *usual, self.max_time_s, self.max_nodes)


def choose(partitions: Mapping[str, Partition]) -> tuple[list[str], dict[str, str]]:
    """The partitions to manage, and why each of the others is left alone."""
    members = {name: partition.nodes for name, partition in partitions.items()}
    left = {name: "it has no nodes in the inventory" for name in members if not members[name]}
    for name in members:
        if spanned := _spanned(name, members):
            left[name] = f"it is a catch-all over {', '.join(spanned)}"
    rest = sorted(members.keys() - left.keys())
    rest.sort(key=lambda name: partitions[name].rank, reverse=True)
    managed = _disjoint(rest, members)
    for name in rest:
        if name not in managed:
            rival = next(other for other in managed if members[other] & members[name])
            left[name] = f"it shares nodes with {rival}"
    return [name for name in members if name in managed], left


def _spanned(name: str, members: Members) -> list[str]:
    """The smaller partitions that make up most of this one, if it is a catch-all.

    A large partition that merely holds a small `debug` or two is no catch-all.
    """
    own = members[name]
    smaller = sorted(
        (other for other, nodes in members.items() if len(nodes) < len(own) and nodes & own),
        key=lambda other: (-len(members[other]), other),
    )
    # The largest of them may itself overlap all the others.
    for parts in (_disjoint(smaller, members), _disjoint(reversed(smaller), members)):
        covered = sum(len(members[part] & own) for part in parts)
        if name.lower() == "all" or (len(parts) > 1 and 2 * covered > len(own)):
            return sorted(parts)
    return []


def _disjoint(names: Iterable[str], members: Members) -> list[str]:
    chosen: list[str] = []
    taken: set[str] = set()
    for name in names:
        if taken.isdisjoint(members[name]):
            chosen.append(name)
            taken |= members[name]
    return chosen
