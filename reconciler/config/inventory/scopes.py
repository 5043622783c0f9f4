"""Which variables a host has, by Ansible's precedence, and what they come to."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from reconciler.config.inventory.tree import Group, Tree
from reconciler.config.inventory.values import Unsafe, Variable, Variables, Vaulted
from reconciler.config.inventory.vars_files import VarsFiles
from reconciler.model.errors import InputError

MAX_REFERENCES = 30
"""How long a chain of variables that refer to each other may be."""


def is_template(value: object) -> bool:
    return type(value) is str and ("{{" in value or "{%" in value)


def is_literal(value: object) -> bool:
    """Whether a value needs neither rendering nor decrypting."""
    if isinstance(value, dict):
        return all(map(is_literal, value.values()))
    if isinstance(value, list):
        return all(map(is_literal, value))
    return not (is_template(value) or isinstance(value, Vaulted))


class Scopes:
    def __init__(self, tree: Tree, vars_files: VarsFiles, may_run: bool) -> None:
        self.tree, self.files = tree, vars_files
        self._may_run = may_run
        self._inherited: dict[tuple[Group, ...], Variables] = {}
        self._resolved: dict[tuple[str, str], Any] = {}
        self._resolving: list[tuple[str, str]] = []
        self._decrypted: dict[Vaulted, str] = {}

    def inherited(self, groups: tuple[Group, ...]) -> Variables:
        """Any group_vars file beats any group variable in the inventory itself."""
        if groups not in self._inherited:
            lineage = self.tree.lineage(groups)
            layers = [group.vars for group in lineage]
            for some in (lineage[:1], lineage[1:]):
                layers += [found.get(g.name, {}) for found in self.files.groups for g in some]
            self._inherited[groups] = {k: v for layer in layers for k, v in layer.items()}
        return self._inherited[groups]

    def own(self, host: str) -> Variables:
        inline, filed = self.tree.hosts.get(host, {}), self.files.hosts.get(host)
        return inline | filed if filed else inline

    def of(self, host: str) -> Variables:
        return self.inherited(self.tree.memberships.get(host, ())) | self.own(host)

    def find(self, host: str, name: str) -> Variable | None:
        groups = self.tree.memberships.get(host, ())
        return self.own(host).get(name) or self.inherited(groups).get(name)

    def setting(self, host: str, name: str, variable: Variable) -> Any:
        """A variable that we read ourselves, resolved, with its numbers as they were typed."""
        spelling = variable.spelling
        return spelling if is_literal(spelling) else self.resolve(host, name, variable)

    def resolve(self, host: str, name: str, variable: Variable) -> Any:
        key = host, name
        if key not in self._resolved:
            if key in self._resolving or len(self._resolving) > MAX_REFERENCES:
                chain = " → ".join(name for _, name in (*self._resolving, key))
                raise variable.error(f"{name} can't be resolved: it goes in a circle ({chain}).")
            self._resolving.append(key)
            try:
                self._resolved[key] = self._render(variable.value, host, variable)
            except (ValueError, RecursionError) as error:
                raise variable.error(f"{name} can't be resolved: {error}") from None
            finally:
                self._resolving.pop()
        return self._resolved[key]

    def magic(self, host: str, name: str) -> Any:
        """The variables that Ansible itself defines."""
        match name:
            case "inventory_hostname":
                return host
            case "inventory_hostname_short":
                return host if host.replace(".", "").isdigit() else host.partition(".")[0]
            case "group_names":
                lineage = self.tree.lineage(self.tree.memberships.get(host, ()))
                return sorted(group.name for group in lineage[1:])
            case "groups":
                return self._members
            case "hostvars":
                return self._hostvars
            case "inventory_file" | "inventory_dir" if host in self.tree.files:
                file = Path(self.tree.files[host]).absolute()
                return str(file if name == "inventory_file" else file.parent)
        raise KeyError(name)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return {name: group.members() for name, group in self.tree.groups.items()}

    @cached_property
    def _hostvars(self) -> dict[str, "HostVars"]:
        return {host: HostVars(self, host) for host in self.tree.hosts}

    def _render(self, value: Any, host: str, variable: Variable) -> Any:
        if isinstance(value, dict):
            return {key: self._render(item, host, variable) for key, item in value.items()}
        if isinstance(value, list):
            return [self._render(item, host, variable) for item in value]
        if isinstance(value, Vaulted):
            return self._decrypt(value, variable.source)
        if not is_template(value):
            return str(value) if isinstance(value, Unsafe) else value
        from reconciler.config.inventory.jinja import render

        return render(value, HostVars(self, host), self._may_run, self.files.unread)

    def _decrypt(self, value: Vaulted, source: str) -> str:
        from reconciler.config.inventory.programs import decrypt_value

        if not self._may_run:
            raise ValueError("the server decrypts nothing.")
        if value not in self._decrypted:
            try:
                self._decrypted[value] = decrypt_value(value.ciphertext, source)
            except InputError as error:
                raise ValueError(error.mistakes[0].message) from None
        return self._decrypted[value]


class HostVars(Mapping[str, object]):
    """A host's variables, each resolved when it is read. One that can't be raises InputError."""

    __slots__ = ("_host", "_scopes")

    def __init__(self, scopes: Scopes, host: str) -> None:
        self._scopes, self._host = scopes, host

    def __getitem__(self, name: str) -> object:
        if variable := self._scopes.find(self._host, name):
            return self._scopes.resolve(self._host, name, variable)
        return self._scopes.magic(self._host, name)

    def __contains__(self, name: object) -> bool:
        return bool(self._scopes.find(self._host, str(name))) or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._scopes.of(self._host))

    def __len__(self) -> int:
        return len(self._scopes.of(self._host))
