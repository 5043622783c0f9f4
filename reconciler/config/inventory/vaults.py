"""What follows from encrypted `group_vars` and `host_vars` that can't be opened.

Such a file may hold `reconcile_hold`. One for the whole fleet is taken for passwords, as nearly all
are, since a hold there would single out no node. One for some nodes keeps them where they are.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from reconciler.config.inventory.schema import OWN_VARIABLES, SKIP_VAULT, flag, read
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.tree import Group


def pins(scopes: Scopes, fleet: Sequence[str]) -> dict[str, str]:
    """For each node that must stay where it is, why."""
    tree, files = scopes.tree, scopes.files

    @cache
    def sealed(groups: tuple[Group, ...]) -> frozenset[str]:
        return frozenset(group.name for group in tree.lineage(groups)).intersection(
            files.sealed_groups
        )

    of_host = {host: sealed(tree.memberships.get(host, ())) for host in fleet}
    of_all = frozenset(files.sealed_groups).intersection(*of_host.values())
    found = {
        host: files.sealed_hosts.get(host) or files.sealed_groups[min(groups - of_all)]
        for host, groups in of_host.items()
        if (host in files.sealed_hosts or groups - of_all) and not _skips(scopes, host)
    }
    return {
        host: f"{file} can't be decrypted, and may put it on hold. "
        f"Give the vault's password, or set {SKIP_VAULT}=true"
        for host, file in found.items()
    }


def vault_warnings(scopes: Scopes) -> Iterator[str]:
    if scopes.files.unread:
        yield (
            "Encrypted variables were left out, so any reconcile_* among them is not in force. "
            f"{scopes.files.unread}"
        )
    for variables in scopes.files.decrypted:
        if names := [name for name in variables if name in OWN_VARIABLES]:
            advice = "a run without the password would miss it. Move it to a plain file."
            yield f"{variables[names[0]].source}: {names[0]} is encrypted, so {advice}"


def _skips(scopes: Scopes, host: str) -> bool:
    variable = scopes.find(host, SKIP_VAULT)
    return bool(variable and read(scopes, host, SKIP_VAULT, variable, flag))
