"""The two shapes of structured inventory: nested groups in a file, and a script's flat list."""

from collections.abc import Callable
from typing import Any

from reconciler.config.inventory.ranges import checked_name
from reconciler.config.inventory.tree import MAX_DEPTH, TOO_DEEP, Group, Tree
from reconciler.config.inventory.values import line_of, quoted, variables_in
from reconciler.model.errors import InputError, Mistake, did_you_mean

_SECTIONS = ("hosts", "children", "vars")


def read_groups(data: Any, source: str, tree: Tree) -> None:
    """A YAML or JSON inventory."""
    if not isinstance(data, dict):
        raise InputError(Mistake(source, 1, 'expected groups by name, such as "all:".'))
    reader = _Nested(source, tree)
    for name, body in data.items():
        reader.group(name, body, line_of(data, name), 0)
    if reader.mistakes:
        raise InputError(*reader.mistakes)


class _Nested:
    def __init__(self, source: str, tree: Tree) -> None:
        self._source, self._tree = source, tree
        self.mistakes: list[Mistake] = []

    def group(self, name: object, body: Any, line: int | None, depth: int) -> Group:
        if depth > MAX_DEPTH:
            raise InputError(Mistake(self._source, line, TOO_DEEP))
        group = self._tree.group(str(name))
        body = self._mapping(body, line, f"group {quoted(name)} must hold hosts, children or vars")
        for key, section in body.items():
            line = line_of(body, key)
            if key not in _SECTIONS:
                hint = did_you_mean(str(key).lower(), _SECTIONS) or " Use hosts, children or vars."
                self._note(line, f"unknown key {quoted(key)} in group {quoted(name)}.{hint}")
                continue
            if isinstance(section, str) and key != "vars":
                section = {section: None}
            entries = self._mapping(section, line, f'{name}.{key} must be lines of "name:"')
            if key == "vars":
                group.set(variables_in(entries, self._source))
            elif key == "hosts":
                self._hosts(group, entries)
            else:
                for child, inner in entries.items():
                    at = line_of(entries, child)
                    group.adopt(self.group(child, inner, at, depth + 1), self._source, at)
        return group

    def _hosts(self, group: Group, entries: dict[Any, Any]) -> None:
        for entry, body in entries.items():
            line = line_of(entries, entry)
            own = self._mapping(
                body, line, f'host {quoted(entry)} must hold lines of "name: value"'
            )
            try:
                variables = variables_in(own, self._source)
                self._tree.add_entry(group, str(entry), variables, self._source, line)
            except ValueError as error:
                self._note(line, str(error))

    def _mapping(self, value: Any, line: int | None, rule: str) -> dict[Any, Any]:
        if isinstance(value, dict):
            return value
        if value:
            self._note(line, f"{rule}, not {'a list' if isinstance(value, list) else 'one value'}.")
        return {}

    def _note(self, line: int | None, message: str) -> None:
        self.mistakes.append(Mistake(self._source, line, message))


def read_listing(
    data: Any, source: str, tree: Tree, ask: Callable[[str], Any] = lambda host: {}
) -> None:
    """What `--list` prints. Without `_meta`, `ask` gives each host's variables."""
    try:
        hosts: dict[str, None] = {}
        data = _expect(dict, data, "the output")
        for name, body in data.items():
            if name != "_meta":
                hosts |= _listed_group(tree.group(str(name)), body, source, tree)
        known = _expect(dict, data.get("_meta", {}), "_meta").get("hostvars")
        for host in hosts:
            own = ask(host) if known is None else _expect(dict, known, "hostvars").get(host)
            variables = variables_in(_expect(dict, own, f"{host}'s variables"), source)
            tree.hosts[host] = tree.hosts[host] | variables
    except ValueError as error:
        raise InputError(Mistake(source, None, str(error))) from None


def _listed_group(group: Group, body: Any, source: str, tree: Tree) -> dict[str, None]:
    if not isinstance(body, dict):
        body = {"hosts": body}
    elif body and not any(key in body for key in _SECTIONS):
        body = {"hosts": [group.name], "vars": body}
    hosts = dict.fromkeys(map(str, _expect(list, body.get("hosts"), f"{group.name}.hosts")))
    tree.add_hosts(group, list(map(checked_name, hosts)), {}, source, None)
    group.set(variables_in(_expect(dict, body.get("vars"), f"{group.name}.vars"), source))
    for child in _expect(list, body.get("children"), f"{group.name}.children"):
        group.adopt(tree.group(str(child)), source, None)
    return hosts


def _expect(kind: type, value: Any, what: str) -> Any:
    if value and not isinstance(value, kind):
        raise ValueError(f"{what} must be a JSON {'list' if kind is list else 'object'}.")
    return value or kind()
