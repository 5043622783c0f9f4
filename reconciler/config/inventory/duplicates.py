"""One machine under two names, which could then work for two systems at once."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from reconciler.config.inventory.hosts import HOST_FIELDS, first_set, ssh_args
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.values import ENOUGH_MISTAKES, Variables, Vaulted
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet

_ADDRESSES = HOST_FIELDS["address"][0]
_DETOUR = re.compile(
    r"\0(?:-[JFp]\0?|(?:-o)?(?i:ProxyJump|ProxyCommand|Port|HostName)[= ]+)([^\0]+)"
)


class _Machine(NamedTuple):
    host: str
    route: object
    """Its port and its jump hosts. Behind another route, the same address is another machine."""
    address: str
    """As given, or else its name."""


def check_duplicates(scopes: Scopes, fleet: Fleet, logins: Collection[str]) -> None:
    """`logins` are hosts such as controllers, which may be a second name for a node."""
    machines = sorted(_machines(scopes, fleet), key=lambda each: each.host not in fleet)
    pairs = (*_same_address(machines), *_same_scheduler_name(machines, fleet))
    found: dict[frozenset[str], Mistake] = {}
    for one, other in pairs:
        if len(found) < ENOUGH_MISTAKES and (cure := _cure(one, other, fleet, logins)):
            found.setdefault(frozenset((one.host, other.host)), _mistake(scopes, one, other, cure))
    if found:
        raise InputError(*found.values())


def _machines(scopes: Scopes, fleet: Fleet) -> Iterator[_Machine]:
    """Only those with a name or an address like another's, since a route is slow to work out."""
    addresses: dict[str, str] = {}
    claims: dict[str, str] = {}
    suspects: set[str] = set()
    for host in scopes.tree.hosts:
        variables, node = scopes.of(host), fleet.get(host)
        names = [host, node.scheduler_name] if node and node.scheduler_name else [host]
        if not variables.keys().isdisjoint(_ADDRESSES):
            try:
                addresses[host] = str(_field(scopes, host, variables, "address") or host)
            except InputError:
                continue  # A wrong connection variable is an error only when its host is used.
            names.append(addresses[host])
        for name in names:
            if (other := claims.setdefault(_short(_normal(name)), host)) != host:
                suspects |= {host, other}
    for host in filter(suspects.__contains__, scopes.tree.hosts):
        with suppress(InputError):
            if route := _route(scopes, host, scopes.of(host)):
                yield _Machine(host, route, _normal(addresses.get(host, host)))


def _route(scopes: Scopes, host: str, variables: Variables) -> object:
    """None where no machine is reached by an address."""
    if _field(scopes, host, variables, "connection") in ("local", "simulated"):
        return None
    detours = _DETOUR.findall("\0".join(("", *ssh_args(scopes, host))))
    return _field(scopes, host, variables, "port") or 22, *detours


def _field(scopes: Scopes, host: str, variables: Variables, field: str) -> Any:
    for name in HOST_FIELDS[field][0]:
        if name in variables and isinstance(variables[name].parsed, Vaulted):
            raise variables[name].error("decrypting it would run Ansible once for each host.")
    return first_set(scopes, host, variables, field)


def _normal(address: str) -> str:
    if ":" in address:
        with suppress(ValueError):
            return str(IPv6Address(address))
    return address.lower().removesuffix(".")


def _short(name: str) -> str:
    """An IP address has no short form."""
    return name if name.rpartition(".")[2].isdigit() else name.partition(".")[0]


def _same_address(machines: list[_Machine]) -> Iterator[tuple[_Machine, _Machine]]:
    """Each host whose address is another's address or name, in full or in its short form."""
    in_full: dict[tuple[object, str], list[_Machine]] = {}
    in_short: dict[tuple[object, str], list[_Machine]] = {}
    for each in machines:
        for name in {each.address, _normal(each.host)}:
            in_full.setdefault((each.route, name), []).append(each)
            in_short.setdefault((each.route, _short(name)), []).append(each)
    for each in machines:
        route, address = each.route, each.address
        # n1.eu and n1.us differ, so of two names at most one is shortened.
        alike = (
            in_full[route, address],
            in_full.get((route, _short(address))),
            in_short.get((route, address)),
        )
        yield from (
            (each, other) for some in alike if some for other in some[:2] if other is not each
        )


def _same_scheduler_name(
    machines: list[_Machine], fleet: Fleet
) -> Iterator[tuple[_Machine, _Machine]]:
    first: dict[tuple[object, str], _Machine] = {}
    for each in machines:
        if node := fleet.get(each.host):
            other = first.setdefault((each.route, node.aliases[0].lower()), each)
            if other is not each:
                yield each, other


def _cure(one: _Machine, other: _Machine, fleet: Fleet, logins: Collection[str]) -> str:
    """Empty where the second name does no harm."""
    if one.host in fleet and other.host in fleet:
        return "Keep one name, and put it in the groups of both."
    inside, outside = (one, other) if one.host in fleet else (other, one)
    node = fleet.get(inside.host)
    if not node or node.scheduler_name or outside.host in logins:
        return ""
    # A scheduler may know it by the name that is outside the fleet, and give it work unseen.
    if _short(_normal(node.name)) in (_short(_normal(outside.host)), _short(outside.address)):
        return ""
    return f"Keep one name, or set reconcile_name on {node.name} to what its scheduler calls it."


def _mistake(scopes: Scopes, one: _Machine, other: _Machine, cure: str) -> Mistake:
    """At the variable that ties the two together, or else where the host is first named."""
    tree = scopes.tree
    message = f"{one.host} and {other.host} are one machine under two names. {cure}"
    for host in (one.host, other.host):
        for name in (*_ADDRESSES, "reconcile_name"):
            if (variable := scopes.find(host, name)) and variable.line:
                return Mistake(variable.source, variable.line, message)
    return Mistake(tree.files[one.host], tree.lines[one.host], message)
