"""What a policy says about each kind of driver, and about where demand comes from."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import ClassVar

from reconciler.model.frozen import frozen


@frozen
class Template:
    """Jinja source, with the file and line to name when it is wrong."""

    text: str
    source: str
    line: int = 1


@frozen
class PluginRef:
    """A file or folder, or else the name of an entry point."""

    name: str
    path: Path | None
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    """These may be secret: never store or print them."""
    choose: str | None = None
    """Which resource-control plugin to take, where `path` holds several."""
    source: str = ""
    line: int | None = None
    timeout_s: float = 60
    option_lines: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)


@frozen
class SlurmSpec:
    kind: ClassVar[str] = "slurm"
    controllers: tuple[str, ...]
    partition: str
    membership_file: str | None = None

    @property
    def identity(self) -> str:
        return f"slurm partition {self.partition}"


@frozen
class KubernetesSpec:
    kind: ClassVar[str] = "kubernetes"
    hosts: tuple[str, ...]
    """Where kubectl runs: the first that answers."""
    label: str
    value: str
    context: str | None = None
    kubeconfig: str | None = None

    @property
    def identity(self) -> str:
        return f"kubernetes label {self.label}={self.value}"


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


@frozen
class SystemdSpec:
    kind: ClassVar[str] = "systemd"
    unit: str
    hooks: Hooks

    @property
    def identity(self) -> str:
        return f"systemd unit {self.unit}"


@frozen
class WindowsSpec:
    kind: ClassVar[str] = "windows"
    service: str
    hooks: Hooks

    @property
    def identity(self) -> str:
        return f"windows service {self.service.casefold()}"


@frozen
class CommandSpec:
    kind: ClassVar[str] = "command"
    identity: ClassVar[str] = "commands"
    check: Template
    add: Template
    remove: Template
    hooks: Hooks
    host: str | None = None
    """Where the commands run. None is the node itself."""


@frozen
class PluginSpec:
    kind: ClassVar[str] = "plugin"
    plugin: PluginRef

    @property
    def identity(self) -> str:
        return f"plugin {self.plugin.name}"


ServiceSpec = SystemdSpec | WindowsSpec | CommandSpec
DriverSpec = SlurmSpec | KubernetesSpec | ServiceSpec | PluginSpec


@frozen
class DemandCommand:
    host: str
    command: Template
    timeout_s: float = 60


@frozen
class DemandFile:
    path: Path
