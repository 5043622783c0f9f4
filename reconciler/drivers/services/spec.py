"""The keys that all service groups have."""

import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Self

from reconciler.drivers.descriptor import Descriptor
from reconciler.model.frozen import frozen
from reconciler.model.specs import Template
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.templates import command, template_file
from reconciler.schema.values import parse_timeout

HOOK_KEYS = {
    "stop_is_safe": a.typed("boolean", "The worker finishes or requeues its work when stopped."),
    "drain": a.text("A command that makes the worker stop taking new work."),
    "undrain": a.text("A command that makes the worker take work again."),
    "busy": a.text("A command that prints busy or idle."),
    "drained": a.text(
        "A command that prints paused or unpaused, or none if nobody pauses by hand."
    ),
    "opt_out": a.text("A command that prints opted-out or opted-in, or else in-use or logged-in."),
    "opt_out_file": a.line("While this file exists on a node, the node leaves and stays out."),
    "files": a.typed(
        "object", "For each path on a member, a template.", additionalProperties=a.line()
    ),
    "timeout": a.duration("How long one command may take."),
}
BUILT_IN_OPT_OUTS = ("in-use", "logged-in")
_MEANT_BUILT_IN = r"(?i)true|yes|on|in[-_ ]?use|logged[-_ ]?(in|on)"
_DRAIN_HOOKS = ("drain", "undrain", "busy")
_POSIX_PATH = PurePosixPath("/etc/worker.env")


@frozen
class Hooks:
    """What all service groups have: `stop_is_safe`, or all of `drain`, `undrain` and `busy`."""

    stop_is_safe: bool = False
    drain: Template | None = None
    undrain: Template | None = None
    busy: Template | None = None
    drained: Template | None = None
    """A yes makes a member held, unless the drain is ours. None where nobody pauses by hand."""
    health: Template | None = None
    opt_out: Template | None = None
    """A yes makes the node drain, leave and stay out."""
    opt_out_file: str | None = None
    files: Mapping[str, Template] = field(default_factory=dict)
    timeout_s: float = 60

    @property
    def commands(self) -> dict[str, Template]:
        names = (*_DRAIN_HOOKS, "drained", "health", "opt_out")
        return {name: template for name in names if (template := getattr(self, name))}


class ServiceSpec(Descriptor):
    __slots__ = ()

    has_queue = False
    checks_health = True
    hooks: Hooks

    @property
    def commands(self) -> dict[str, Template]:
        """By their keys."""
        return self.hooks.commands

    @property
    def templates(self) -> tuple[Template, ...]:
        return (*self.commands.values(), *self.hooks.files.values())

    @property
    def runs_on_nodes(self) -> bool:
        return True

    @property
    def stops_at_once(self) -> bool:
        return self.hooks.stop_is_safe and not self.hooks.drain

    @property
    def hides_pauses(self) -> bool:
        return not self.hooks.drained

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        return share_nodes


def read_hooks(group: Entry, scope: Scope, example: PurePath = _POSIX_PATH) -> Hooks:
    """`example` is an absolute path as the nodes write them."""
    _check_stopping(group)
    if group["drained"].get("").strip().lower() == "none":
        # It means what leaving it out meant in release 0.1, so it stays out of the digest.
        del group.fields["drained"]
    marker, files = group["opt_out_file"], group["files"].fields
    _check_absolute(marker, marker.get(), example)
    for path, entry in files.items():
        _check_absolute(entry, path, example)
    return Hooks(
        stop_is_safe=group["stop_is_safe"].get(False),
        drain=command(group["drain"]),
        undrain=command(group["undrain"]),
        busy=command(group["busy"]),
        drained=command(group["drained"]),
        health=command(group["health"]),
        opt_out=_opt_out(group["opt_out"], windows=isinstance(example, PureWindowsPath)),
        opt_out_file=marker.get(),
        files={path: text for path in files if (text := template_file(files[path], scope))},
        timeout_s=group["timeout"].read(parse_timeout, Hooks().timeout_s),
    )


def _opt_out(entry: Entry, *, windows: bool) -> Template | None:
    if (word := entry.get("").strip()) not in BUILT_IN_OPT_OUTS:
        if re.fullmatch(_MEANT_BUILT_IN, word):
            entry.fail(f'"{word}" would be run as a command. Did you mean in-use or logged-in?')
        return command(entry)
    from reconciler.drivers.services.source import script

    asked, file = (f"$asked = '{word}'", "ps1") if windows else (f"asked={word}", "sh")
    text = f"{asked}\n{script(__package__, f'in_use.{file}')}"
    return Template(text, entry.source, entry.text_line)


def _check_stopping(group: Entry) -> None:
    missing = [key for key in _DRAIN_HOOKS if not group[key].given]
    safe = group["stop_is_safe"]
    if missing and not (safe.faulty or safe.get()):
        group.report(
            "stopping a service kills its work. Give all of drain, undrain and busy "
            f"(missing: {', '.join(missing)}), or say stop_is_safe: true."
        )
    elif ("drain" in missing) != ("undrain" in missing):
        group.report(f'drain and undrain come as a pair, but "{missing[0]}" is missing.')
    elif "drain" not in missing and not group["drained"].given:
        group["drain"].report(
            'needs "drained", a command that says whether the worker is paused. Without it, one '
            "that a colleague has paused looks idle, and is the first to be moved. "
            'If nobody pauses workers by hand, add "drained: none".'
        )


def _check_absolute(entry: Entry, path: str | None, example: PurePath) -> None:
    if path is not None and not (type(example)(path).is_absolute() and path.isprintable()):
        entry.fail(f"the path on the node must be absolute, like {example}.")
