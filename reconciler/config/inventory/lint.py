"""Mistakes that Ansible takes in silence, and that lose a variable such as `reconcile_hold`."""

import re
from collections.abc import Collection, Iterable, Iterator

from reconciler.config.inventory.schema import OWN_VARIABLES
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.tree import Group
from reconciler.config.inventory.values import Variable, Variables, quoted
from reconciler.documents.units import FLAGS
from reconciler.model.errors import Mistake

_HOLD = "reconcile_hold"
_OURS = re.compile(r"(?:^|\s)rec[oncsile]{4,7}r?[_. -]([\w-]+)")
_ENDINGS = [name.removeprefix("reconcile_") for name in OWN_VARIABLES]


def misspellings(variables: Variables, names: Iterable[str]) -> Iterator[Mistake]:
    """Each name that is nearly one of ours. Other names are the site's business."""
    for name in names:
        if name in OWN_VARIABLES or "rec" not in name.lower():
            continue
        match = _OURS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
        for meant in _nearest(match[1])[:1] if match else ():
            message = f'unknown variable {quoted(name)}. Did you mean "reconcile_{meant}"?'
            yield from variables[name].error(message).mistakes


def _nearest(typed: str) -> list[str]:
    from difflib import get_close_matches

    shortened = [ending for ending in _ENDINGS if len(typed) > 2 and ending.startswith(typed)]
    return get_close_matches(typed, _ENDINGS, cutoff=0.75) + shortened


def buried(variables: Variables, key: str) -> Iterator[Mistake]:
    """Our variables one level too deep, under `vars`, `reconcile` or the host's own name."""
    inner = variables[key].value
    for name in inner if isinstance(inner, dict) else ():
        meant = f"reconcile_{name}" if key == "reconcile" and name in _ENDINGS else name
        if meant in OWN_VARIABLES and meant not in variables:
            message = f'"{name}" has no effect under "{key}". Put {meant} one level up.'
            yield from variables[key].error(message).mistakes


def missed_holds(scopes: Scopes, fleet: Collection[str]) -> Iterator[str]:
    """Warnings of each `reconcile_hold` that doesn't hold the node that it seems meant for."""
    yield from _stray_holds(scopes, fleet)
    for groups in dict.fromkeys(map(scopes.tree.memberships.get, fleet)):
        yield from _overruled_holds(scopes, groups or ())


def _overruled_holds(scopes: Scopes, groups: tuple[Group, ...]) -> Iterator[str]:
    """`group_vars/all` beats `[broken:vars]`, and `[compute:vars]` does too, by its name."""
    winner = scopes.inherited(groups).get(_HOLD)
    if not winner or _is(winner) is not False:
        return
    holds = [
        (group, variables[_HOLD])
        for group in scopes.tree.lineage(groups)
        for variables in (group.vars, *(found.get(group.name, {}) for found in scopes.files.groups))
        if _HOLD in variables
    ]
    depth = next(group.depth for group, hold in holds if hold is winner)
    for group, hold in holds:
        if _is(hold) and group.depth >= depth:
            message = f'by Ansible\'s precedence, this undoes the {_HOLD} of "{group.name}".'
            yield str(winner.error(f"{message} Remove it: false is the default."))


def _is(variable: Variable) -> bool | None:
    return FLAGS.get(str(variable.spelling).lower())


def _stray_holds(scopes: Scopes, fleet: Collection[str]) -> Iterator[str]:
    """`n7 reconcile_hold=true` makes a new host, and doesn't hold n007."""
    strangers = (host for host in scopes.tree.hosts if host not in fleet)
    held = {host: hold for host in strangers if (hold := scopes.find(host, _HOLD))}
    alike = {_loosely(node): node for node in fleet} if held else {}
    short = {name.partition(".")[0]: node for name, node in alike.items()}
    for host, hold in held.items():
        name = _loosely(host)
        node = alike.get(name) or short.get(name) or alike.get(name.partition(".")[0])
        if node and _is(hold) and not scopes.find(node, _HOLD):
            message = f'reconcile_hold is set for "{host}", which is not in the fleet.'
            yield str(hold.error(f'{message} Did you mean "{node}"?'))


def _loosely(name: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name.lower())
