"""Which of a cluster's partitions become groups. A node is in one group, so none may overlap."""

from collections.abc import Iterable, Mapping

Members = Mapping[str, frozenset[str]]


def choose(members: Members, default: str | None) -> tuple[list[str], dict[str, str]]:
    """The partitions to manage, and why each of the others is left alone."""
    left = {name: "it has no nodes in the inventory" for name in members if not members[name]}
    for name in members:
        if spanned := _spanned(name, members):
            left[name] = f"it is a catch-all over {', '.join(spanned)}"
    rest = sorted(members.keys() - left.keys(), key=lambda n: (-len(members[n]), n != default, n))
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
