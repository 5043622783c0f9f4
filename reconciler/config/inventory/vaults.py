"""What follows from encrypted `group_vars` and `host_vars`, which some runs can't open.

Such a file may hold `reconcile_hold`. While one for some nodes is shut, they stay where they are.
One for the whole fleet is taken for passwords, as nearly all are, so a hold in it is an error.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from reconciler.config.inventory.schema import OWN_VARIABLES, SKIP_VAULT, flag, read
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.tree import Group
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet, Node

_HOLD = "reconcile_hold"
_ADVICE = "is encrypted, so a run without the password would miss it. Move it to a plain file."


def with_shut_vaults(scopes: Scopes, fleet: Fleet) -> dict[str, Node]:
    """The nodes that have a vault, for a run that can open none."""
    nodes = {}
    for host, vaults in _vaults(scopes, fleet).items():
        why = next((file for file, stops in vaults.items() if stops), "")
        why = why and (
            f"{why} can't be decrypted, and may put it on hold. "
            f"Give the vault's password, or set {SKIP_VAULT}=true"
        )
        nodes[host] = replace(fleet[host], sealed=True, may_be_held=why)
    return nodes


def check_vaults(scopes: Scopes, fleet: Collection[str]) -> None:
    """Raises InputError for a hold that a run without the password would move a node past."""
    holding = {found[_HOLD].source for found in scopes.files.decrypted if _HOLD in found}
    if not holding:
        return
    unguarded = (vaults for vaults in _vaults(scopes, fleet).values() if not any(vaults.values()))
    if files := sorted(holding.intersection(file for vaults in unguarded for file in vaults)):
        raise InputError(*(Mistake(file, None, f"{_HOLD} {_ADVICE}") for file in files))


def vault_warnings(scopes: Scopes) -> Iterator[str]:
    if scopes.files.unread:
        yield (
            "Encrypted variables were left out, so any reconcile_* among them is not in force. "
            f"{scopes.files.unread}"
        )
    for variables in scopes.files.decrypted:
        if names := [name for name in variables if name in OWN_VARIABLES]:
            yield f"{variables[names[0]].source}: {names[0]} {_ADVICE}"


def _vaults(scopes: Scopes, fleet: Collection[str]) -> dict[str, dict[str, bool]]:
    """Each node's encrypted files, and whether one that is shut stops its moves."""
    tree, files = scopes.tree, scopes.files

    @cache
    def with_vault(groups: tuple[Group, ...]) -> frozenset[str]:
        return frozenset(files.group_vaults.keys() & (each.name for each in tree.lineage(groups)))

    of_host = {host: with_vault(tree.memberships.get(host, ())) for host in fleet}
    of_all = frozenset(files.group_vaults).intersection(*of_host.values())
    found = {}
    for host, groups in of_host.items():
        vaults = dict.fromkeys(files.host_vaults.get(host, ()), True)
        vaults |= {file: g not in of_all for g in sorted(groups) for file in files.group_vaults[g]}
        if vaults:
            skips = any(vaults.values()) and _skips(scopes, host)
            found[host] = dict.fromkeys(vaults, False) if skips else vaults
    return found


def _skips(scopes: Scopes, host: str) -> bool:
    variable = scopes.find(host, SKIP_VAULT)
    return bool(variable and read(scopes, host, SKIP_VAULT, variable, flag))
