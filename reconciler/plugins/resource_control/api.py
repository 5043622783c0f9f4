"""What a plugin imports from `control`, by that name or by relative imports."""

import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from reconciler.plugins.loading import provide

CATEGORY = "resource_control"
PACKAGE = "control.resource.plugins"
"""In its own product a plugin lies in a folder under control/resource/."""


class ResourceControl:
    """A base with no behaviour. `Control` is what a subclass must have."""


class PluginMetadataInterface:
    """A subclass has `category`, `name`, `priority` and `create_instance`."""


class Control(Protocol):
    def check_resource_manager_installed(self) -> bool: ...

    def check_node_state(self, node_name: str) -> tuple[int, Any]: ...

    def remove_node_from_resource_pool(self, node_name: str) -> tuple[int, Any]: ...

    def add_node_to_resource_pool(self, node_name: str) -> tuple[int, Any]: ...


class DeclarePlugin:
    """The decorator that later releases have in place of `PluginMetadata`, and here acts as one."""

    def __init__(self, name: str, priority: int) -> None:
        self.name: Callable[[], str] = lambda: name
        self.priority: Callable[[], int] = lambda: priority

    def __call__(self, kind: Any) -> Any:
        self._kind = kind
        kind.declaration = self
        return kind

    def category(self) -> str:
        return CATEGORY if issubclass(self._kind, ResourceControl) else ""

    def create_instance(self, options: dict[str, object] | None) -> Any:
        return self._kind(**options or {})


class _Output(str):
    """Plugins for Python 2 take a program's output for text, and those for Python 3 decode it."""

    def decode(self, *arguments: str, **settings: str) -> str:
        return str(self)


class SubprocessOutput(NamedTuple):
    return_code: int
    stdout: str
    stderr: str


class Utilities:
    def execute_subprocess(self, command: Sequence[str]) -> SubprocessOutput:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        return SubprocessOutput(done.returncode, _Output(done.stdout), _Output(done.stderr))

    def execute_with_capture(self, command: Sequence[str]) -> str | None:
        done = self.execute_subprocess(command)
        return None if done.return_code else done.stdout

    def execute_no_capture(self, command: Sequence[str]) -> int:
        return self.execute_subprocess(command).return_code

    @staticmethod
    def print_nested_list(rows: Iterable[Iterable[object]]) -> str:
        return os.linesep.join("  ".join(map(str, row)) for row in rows)


def provide_control() -> None:
    for name in ("control.plugin", "control.plugin.manager"):
        provide(name, (PluginMetadataInterface, DeclarePlugin))
    for name in ("control.utilities", "control.utilities.utilities"):
        provide(name, (Utilities, SubprocessOutput))
    provide("control.resource.resource_control", (ResourceControl,))
    provide(PACKAGE, ())
