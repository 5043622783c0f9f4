"""Commands and template files, checked as far as they can be without a node to render them for."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from reconciler.documents.text import read_text
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.specs import Template
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope

if TYPE_CHECKING:
    from jinja2 import Environment, nodes

Variables = Mapping[str, tuple[str, ...]]

FILE_LIMIT_MIB = 4
FOR_A_GROUP: Variables = {"group": ("name",)}
FOR_A_NODE: Variables = {
    **FOR_A_GROUP,
    "node": ("name", "cpus", "memory_mib", "gpus", "features", "vars"),
}
_LITERAL = "To keep braces as they are, put them between {% raw %} and {% endraw %}."


def command(entry: Entry, variables: Variables = FOR_A_NODE) -> Template | None:
    if not entry.usable:
        return None
    if entry.value.strip().lower() == "none":
        entry.fail(f'"{entry.value}" would be run as a command. To have none, leave the key out.')
    for line, fault in _faults(entry.value, variables):
        entry.report(fault, entry.text_line + line - 1)
    return Template(entry.value, entry.source, entry.text_line)


def template_file(entry: Entry, scope: Scope) -> Template | None:
    if not entry.usable:
        return None
    path = scope.path(entry)
    try:
        text = scope.templates[entry.value] = read_text(path, FILE_LIMIT_MIB)
    except InputError as error:
        entry.fail(f"{error} A template's path is relative to the policy's file.")
        return None
    entry.mistakes.extend(Mistake(str(path), *fault) for fault in _faults(text, FOR_A_NODE))
    return Template(text, str(path))


def _faults(text: str, variables: Variables) -> Iterator[tuple[int, str]]:
    if not any(opening in text for opening in ("{{", "{%", "{#")):
        return
    from jinja2 import Environment, TemplateSyntaxError

    # Parsed but not compiled: the compiler would work out a constant such as 9**9**9.
    environment = Environment()
    try:
        yield from _unknown_names(environment.parse(text), environment, variables)
    except TemplateSyntaxError as error:
        yield error.lineno, f"not valid Jinja: {str(error.message).rstrip('.')}. {_LITERAL}"
    except (RecursionError, ValueError):
        yield 1, "not valid Jinja: an expression is too deep or too long."


def _unknown_names(
    tree: "nodes.Template", environment: "Environment", variables: Variables
) -> Iterator[tuple[int, str]]:
    from jinja2 import nodes

    names = list(tree.find_all(nodes.Name))
    for step in tree.find_all(nodes.Filter):
        if step.name not in environment.filters:
            hint = did_you_mean(step.name, environment.filters) or " Ansible's own are not there."
            yield step.lineno, f'unknown filter "{step.name}".{hint}'
    own = {name.name for name in names if name.ctx != "load"}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    known = {*own, *variables, *environment.globals, "loop", "caller", "varargs", "kwargs"}
    for name in names:
        if name.name not in known:
            yield name.lineno, _unknown_variable(name.name, variables)
    for use in tree.find_all(nodes.Getattr):
        if isinstance(use.node, nodes.Name) and use.node.name not in own:
            fields = variables.get(use.node.name)
            if fields and use.attr not in fields:
                hint = did_you_mean(use.attr, fields) or f" It has {', '.join(fields)}."
                yield use.lineno, f'{use.node.name} has no "{use.attr}".{hint}'


def _unknown_variable(name: str, variables: Variables) -> str:
    hint = f" An inventory variable is node.vars.{name}." if "node" in variables else ""
    if hint and name == "inventory_hostname":
        hint = " The node's name is node.name."
    return f'unknown variable "{name}". This template sees {" and ".join(variables)}.{hint}'
