"""Matching the inventory's names with a scheduler's."""

from collections.abc import Callable, Iterable, Mapping

from reconciler.drivers.interface import Context
from reconciler.model.fleet import Fleet, Node
from reconciler.model.frozen import frozen


@frozen
class Names:
    in_scheduler: Mapping[str, str]
    in_inventory: Mapping[str, str]
    clashes: Mapping[str, str]
    """Inventory names that can't be told apart, and the scheduler's name that they share."""


def match_names(fleet: Fleet, knows: Callable[[str], bool]) -> Names:
    claims: dict[str, list[str]] = {}
    for node in fleet.values():
        if alias := next(filter(knows, node.aliases), None):
            claims.setdefault(alias, []).append(node.name)
    in_inventory: dict[str, str] = {}
    clashes: dict[str, str] = {}
    for alias, names in claims.items():
        if len(names) > 1:
            # A name given in full beats the short form of another.
            names = [name for name in names if fleet[name].aliases[0] == alias] or names
        if len(names) == 1:
            in_inventory[alias] = names[0]
        else:
            clashes |= dict.fromkeys(names, alias)
    return Names({name: alias for alias, name in in_inventory.items()}, in_inventory, clashes)


def mistaken_identity(
    scheduler: str,
    known: Iterable[str],
    names: Names,
    context: Context,
    spelled: Callable[[str], str] = str,
) -> str:
    """Why a node that the scheduler doesn't know by name may be working for it all the same.

    Empty if each of the `known` names, which are `spelled` the scheduler's way, is some host's.
    """
    unmatched = set(known).difference(map(spelled, (*names.in_inventory, *names.clashes.values())))
    if unmatched:
        outside = (Node(host) for host in context.hosts if host not in context.fleet)
        unmatched.difference_update(spelled(alias) for host in outside for alias in host.aliases)
    if not unmatched:
        return ""
    return (
        f"{scheduler} may know it by another name, such as {min(unmatched)}: "
        "set reconcile_name, or leave it out of the group's `nodes`"
    )
