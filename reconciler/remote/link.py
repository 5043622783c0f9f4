"""What a transport provides: a link to one host, on which commands are started."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from reconciler.remote.faults import FaultError


class Host(Protocol):
    """How to reach a machine. None leaves a setting to the SSH configuration."""

    @property
    def name(self) -> str: ...
    @property
    def connection(self) -> str: ...
    @property
    def address(self) -> str | None: ...
    @property
    def port(self) -> int | None: ...
    @property
    def user(self) -> str | None: ...
    @property
    def key_file(self) -> str | None: ...
    @property
    def ssh_args(self) -> tuple[str, ...]: ...
    @property
    def become(self) -> bool: ...
    @property
    def become_user(self) -> str | None: ...


class Pipe(Protocol):
    """The input and output of a started command. A broken connection raises FaultError."""

    def write(self, data: memoryview) -> int:
        """Send as much as there is room for, and say how much that was."""

    def end_input(self) -> None: ...

    def read(self, timeout_s: float, writing: bool) -> tuple[bytes, bytes] | int:
        """What has come on stdout and stderr, perhaps nothing, and after all that the exit code.

        With `writing` it also returns when there may be room to write.
        """

    def close(self) -> None: ...


@dataclass
class Knock:
    """One attempt to get a sign of life from a host."""

    timeout_s: float
    sent: bool = False
    """It is past any bastion, so that what time it takes from here on is the host's."""
    missed: bool = False
    """Commands were given up for want of its answer."""
    error: FaultError | None = None
    over: threading.Event = field(default_factory=threading.Event)


class Link(Protocol):
    lasting: bool
    """Starting a command is costly enough that a shell is worth keeping for the next one."""

    def connect(self) -> None:
        """Connect unless connected, or raise FaultError."""

    def knock(self, knock: Knock, answered: Callable[[], None]) -> None:
        """Call `answered` at the host's first sign of life, or raise FaultError."""

    def start(self, line: str) -> Pipe:
        """Give one command line to the account's own shell, with no terminal."""

    def close(self) -> None: ...


class Transport(Protocol):
    def link(self, host: Host) -> Link: ...

    def close(self) -> None: ...
