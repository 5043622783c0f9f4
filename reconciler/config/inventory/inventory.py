"""An inventory: loading one, and what the rest of the program asks of it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from reconciler.config.inventory.duplicates import check_duplicates
from reconciler.config.inventory.files import Files
from reconciler.config.inventory.hosts import CONNECTION, Hosts
from reconciler.config.inventory.nodes import build_fleet
from reconciler.config.inventory.patterns import select
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.sources import (
    NeedsAnsibleError,
    read_sources,
    read_through_ansible,
)
from reconciler.config.inventory.vars_files import VarsFiles, read_vars_files
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet, Host


class Inventory:
    def __init__(self, sources: Sequence[Path], scopes: Scopes) -> None:
        self.sources = tuple(sources)
        self.scopes = scopes
        self.hosts: Mapping[str, Host] = Hosts(scopes)
        self._selected: dict[str, list[str]] = {}

    def select(self, pattern: str) -> list[str]:
        """In Ansible's order. Raises ValueError for a bad pattern or an unknown name."""
        if pattern not in self._selected:
            self._selected[pattern] = select(self.scopes.tree, pattern)
        return self._selected[pattern].copy()

    def fleet(self, names: Iterable[str]) -> Fleet:
        return build_fleet(self.scopes, names)

    def check(self, fleet: Fleet, logins: Collection[str] = ()) -> None:
        """Raises InputError for what would make these nodes unsafe to move.

        `logins` are the hosts that a policy runs commands on for other nodes, such as controllers.
        """
        if self.scopes.files.decrypted:
            from reconciler.config.inventory.vaults import check_vaults

            check_vaults(self.scopes, fleet)
        check_duplicates(self.scopes, fleet, logins)

    def warnings(self) -> Iterator[str]:
        if self.scopes.files.unread or self.scopes.files.decrypted:
            from reconciler.config.inventory.vaults import vault_warnings

            yield from vault_warnings(self.scopes)
        yield from self.scopes.tree.warnings

    @cached_property
    def simulated(self) -> bool:
        hosts = self.scopes.tree.hosts
        pretend = {
            host: None
            for host in hosts
            if (variable := self.scopes.find(host, CONNECTION))
            and str(variable.spelling).lower() == "simulated"
        }
        if pretend and len(pretend) < len(hosts):
            real = next(host for host in hosts if host not in pretend)
            message = (
                f"{next(iter(pretend))} is simulated but {real} is real. "
                f"Set {CONNECTION}=simulated for all hosts or for none."
            )
            raise InputError(Mistake(self.scopes.tree.files[real], None, message))
        return bool(pretend)

    @cached_property
    def digest(self) -> str:
        from reconciler.config.inventory.digest import digest

        return digest(self.scopes)


def load_inventory(paths: Sequence[Path], files: Files | None = None) -> Inventory:
    files = files or Files()
    try:
        tree = read_sources(paths, files)
        vars_files = read_vars_files(paths, files, tree)
    except NeedsAnsibleError as cause:
        if not files.may_run:
            raise
        tree, vars_files = read_through_ansible(paths, cause), VarsFiles()
    tree.finish()
    return Inventory(paths, Scopes(tree, vars_files, files.may_run))
