"""Each driver's keys in a group, as its spec."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath, PureWindowsPath

from reconciler.config.policy.entry import Entry
from reconciler.config.policy.plugins import plugin_ref
from reconciler.config.policy.schema import DRIVERS, LABEL, PLUGIN_GROUP_KEYS
from reconciler.config.policy.scope import Scope
from reconciler.config.policy.templates import command, template_file
from reconciler.config.policy.values import parse_timeout
from reconciler.model.specs import (
    CommandSpec,
    DriverSpec,
    Hooks,
    KubernetesSpec,
    PluginSpec,
    SlurmSpec,
    SystemdSpec,
    WindowsSpec,
)

_DRAIN_HOOKS = ("drain", "undrain", "busy")
_UNIT_TYPES = (".service", ".socket", ".target", ".timer", ".path", ".mount")


def read_driver(name: str, group: Entry, scope: Scope) -> DriverSpec | None:
    """None where a mistake has been reported."""
    kind = group["driver"].get()
    if isinstance(kind, str) and kind in _READERS:
        return _READERS[kind](name, group, scope)
    plugin = plugin_ref(group, "driver", DRIVERS, scope)
    if not plugin:
        return None
    for key, entry in group.fields.items():
        if key not in PLUGIN_GROUP_KEYS:
            entry.fail('a plugin takes its settings under "options".')
    return PluginSpec(plugin)


def _slurm(name: str, group: Entry, scope: Scope) -> SlurmSpec:
    if not name.isascii() and not group["partition"].given:
        group.report("this name can't be a partition's. Give \"partition\".")
    return SlurmSpec(
        scope.hosts(group["controller"]),
        group["partition"].get(name),
        group["membership_file"].get(),
    )


def _kubernetes(name: str, group: Entry, scope: Scope) -> KubernetesSpec:
    key, _, value = group["label"].get("reconcile/group").partition("=")
    value = value or name
    if not re.fullmatch(LABEL, f"{key}={value}"):
        group.report('this name can\'t be the value of a label. Give "label" as key=value.')
    return KubernetesSpec(
        scope.hosts(group["host"]), key, value, group["context"].get(), group["kubeconfig"].get()
    )


def _systemd(_: str, group: Entry, scope: Scope) -> SystemdSpec | None:
    unit, hooks = group["unit"].get(), _hooks(group, scope)
    if not unit:
        return None
    return SystemdSpec(unit if unit.endswith(_UNIT_TYPES) else f"{unit}.service", hooks)


def _windows(_: str, group: Entry, scope: Scope) -> WindowsSpec | None:
    service, hooks = group["service"].get(), _hooks(group, scope)
    return WindowsSpec(service, hooks) if service else None


def _command(_: str, group: Entry, scope: Scope) -> CommandSpec | None:
    check, add, remove = (command(group[key]) for key in ("check", "add", "remove"))
    hooks, host = _hooks(group, scope), scope.first_host(group["host"])
    for key in ("files", "opt_out_file"):
        if host and group[key].given:
            group[key].fail('this is on the node, which a group with "host" never contacts.')
    return CommandSpec(check, add, remove, hooks, host) if check and add and remove else None


def _hooks(group: Entry, scope: Scope) -> Hooks:
    _check_stopping(group)
    if group["drained"].get("").strip().lower() == "none":
        # It means what leaving it out meant in release 0.1, so it stays out of the digest.
        del group.fields["drained"]
    marker, files = group["opt_out_file"], group["files"].fields
    _check_absolute(marker, marker.get(), group)
    for path, entry in files.items():
        _check_absolute(entry, path, group)
    return Hooks(
        stop_is_safe=group["stop_is_safe"].get(False),
        drain=command(group["drain"]),
        undrain=command(group["undrain"]),
        busy=command(group["busy"]),
        drained=command(group["drained"]),
        health=command(group["health"]),
        opt_out=command(group["opt_out"]),
        opt_out_file=marker.get(),
        files={path: text for path in files if (text := template_file(files[path], scope))},
        timeout_s=group["timeout"].read(parse_timeout, Hooks().timeout_s),
    )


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


def _check_absolute(entry: Entry, path: str | None, group: Entry) -> None:
    flavour = PureWindowsPath if group["driver"].value == "windows" else PurePosixPath
    if path is not None and not (flavour(path).is_absolute() and path.isprintable()):
        example = r"C:\Worker\worker.ini" if flavour is PureWindowsPath else "/etc/worker.env"
        entry.fail(f"the path on the node must be absolute, like {example}.")


_READERS: dict[str, Callable[[str, Entry, Scope], DriverSpec | None]] = {
    "slurm": _slurm,
    "systemd": _systemd,
    "windows": _windows,
    "command": _command,
    "kubernetes": _kubernetes,
}
