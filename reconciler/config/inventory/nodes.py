"""Hosts as nodes of the fleet."""

from collections.abc import Iterable
from typing import Any

from reconciler.config.inventory.lint import buried, misspellings
from reconciler.config.inventory.schema import NODE_FIELDS, read
from reconciler.config.inventory.scopes import HostVars, Scopes, is_literal
from reconciler.config.inventory.values import ENOUGH_MISTAKES, Variable
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet, Node


def build_fleet(scopes: Scopes, names: Iterable[str]) -> Fleet:
    builder = _Builder(scopes)
    fleet = {name: builder.node(name) for name in names if len(builder.mistakes) < ENOUGH_MISTAKES}
    if builder.mistakes:
        raise InputError(
            *sorted(builder.mistakes, key=lambda m: (m.source, m.line or 0, m.message))
        )
    if scopes.files.unread:
        from reconciler.config.inventory.vaults import with_shut_vaults

        fleet |= with_shut_vaults(scopes, fleet)
    return fleet


class _Builder:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._checked: set[str] = set()
        # Thousands of hosts share a few spellings of their hardware.
        self._parsed: dict[tuple[str, str], Any] = {}
        self._last_kind: object = None
        self._last_fields: dict[str, Any] = {}
        self.mistakes: set[Mistake] = set()

    def node(self, host: str) -> Node:
        scopes = self._scopes
        tree = scopes.tree
        # The hosts of a range share their own variables.
        kind = tree.memberships.get(host), id(tree.hosts.get(host))
        if host in scopes.files.hosts:
            fields = self._fields(host)
        elif kind == self._last_kind:
            fields = self._last_fields
        else:
            self._last_kind = kind
            fields = self._last_fields = self._fields(host)
        return Node(host, vars=HostVars(scopes, host), **fields)

    def _fields(self, host: str) -> dict[str, Any]:
        variables, fields = self._scopes.of(host), {}
        if not self._checked.issuperset(variables):
            self.mistakes.update(misspellings(variables, variables.keys() - self._checked))
            self._checked.update(variables)
        for key in "vars", "reconcile", host:
            if key in variables:
                self.mistakes.update(buried(variables, key))
        for name in variables.keys() & NODE_FIELDS.keys():
            variable = variables[name]
            spelling = name, variable.text or repr(variable.parsed)
            if (value := self._parsed.get(spelling)) is None:
                value = self._read(host, name, variable)
                if is_literal(variable.spelling):
                    self._parsed[spelling] = value
                else:
                    self._last_kind = None  # a template gives each host its own value
            if value is not None:
                fields[NODE_FIELDS[name][0]] = value
        return fields

    def _read(self, host: str, name: str, variable: Variable) -> Any:
        try:
            return read(self._scopes, host, name, variable, NODE_FIELDS[name][1])
        except InputError as error:
            self.mistakes.update(error.mistakes)
            return None
