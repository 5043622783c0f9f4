"""What a host is asked to do for one node of a service group, with its templates filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from hashlib import sha256
from typing import Literal

from reconciler.drivers.languages import Language
from reconciler.drivers.templates import Confidential, render_command, render_file
from reconciler.model.fleet import Node
from reconciler.model.frozen import frozen
from reconciler.model.specs import Template

Action = Literal["measure", "look", "diagnose", "drain", "remove", "add"]
STEPS = ("drain", "remove", "add")
HARDWARE = ("cpus", "memory_mib", "gpus")
Hardware = Mapping[str, int]

WATCH_S = 2
"""A service must stay up this long after its start, or the add has failed."""

LINGER_S = 5
"""How long a step waits for a stop. A longer one goes on by itself, and is looked at again."""


@frozen
class File:
    path: str
    content: bytes = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def digest(self) -> str:
        return sha256(self.content).hexdigest()


@frozen
class Order:
    node: str
    action: Action
    hooks: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Scripts, by their key in the policy."""
    files: tuple[File, ...] = ()
    """Only for `add`."""
    force: bool = False
    """Act even on a held node."""
    measure: bool = False
    """Report the hardware too."""
    own_drain: bool = False
    """We may have drained it, so only `paused-by-hand` is someone else's pause."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    private: bool = False
    """Its hooks or its files may hold a secret, which any hook could print."""


def mentions_hardware(template: Template) -> bool:
    return bool(re.search(rf"""node(\.|\[['"])({"|".join(HARDWARE)})""", template.text))


def mentions_variables(template: Template) -> bool:
    """Whether it may read `node.vars`, also by way of the whole `node`."""
    return bool(re.search(r"\bnode\.vars\b|\{[{%][^}]*\bnode\b(?!\.)", template.text))


def variables(group: str, node: Node, measured: Hardware) -> dict[str, object]:
    """Hardware that neither the inventory nor the host gives is undefined."""
    stated = {key: value for key in HARDWARE if (value := getattr(node, key)) is not None}
    facts = {"name": node.name, "features": node.features or (), "vars": Confidential(node.vars)}
    return {"group": {"name": group}, "node": {**measured, **stated, **facts}}


def render_hooks(
    templates: Mapping[str, Template], values: Mapping[str, object], language: Language
) -> tuple[dict[str, str], tuple[str, ...]]:
    rendered = {name: render_command(each, values, language) for name, each in templates.items()}
    # The whole script too, in which a filter block may have encoded a secret.
    secrets = {text for script, hidden in rendered.values() if hidden for text in (script, *hidden)}
    return {name: script for name, (script, _) in rendered.items()}, tuple(sorted(secrets))


def with_requoted(secrets: Sequence[str]) -> tuple[str, ...]:
    """Also as they read once their script has been quoted, as a whole, for a POSIX shell."""
    return (*secrets, *(secret.replace("'", "'\"'\"'") for secret in secrets))


def render_files(
    templates: Mapping[str, Template], values: Mapping[str, object], language: Language
) -> tuple[File, ...]:
    rendered = {path: render_file(each, values, language) for path, each in templates.items()}
    return tuple(File(path, text.encode(), secrets) for path, (text, secrets) in rendered.items())
