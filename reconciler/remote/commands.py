"""A command, its result, and the interface through which commands are run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from reconciler.remote.presence import Presence

Fault = Literal["unreachable", "untrusted", "timeout", "lost", "overflow", "cancelled", "asleep"]

WITHHELD = "(its output may hold a secret: -v shows it on a terminal)"

TYPED = "+ "
"""Starts each line in which a script that `traces` tells of a change that it makes."""

_LONGEST_GIST = 360


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def gist(output: str) -> str:
    """One short line. Some programs give the cause first and others last, so it keeps both ends."""
    line = " ".join(output.split())
    if len(line) > _LONGEST_GIST:
        line = f"{line[: _LONGEST_GIST // 3]} … {line[-_LONGEST_GIST * 2 // 3 :]}"
    return "".join(c if c.isprintable() else " " for c in line).removesuffix(":")


@dataclass(frozen=True, slots=True)
class Command:
    host: str
    """An inventory name."""
    script: str
    """POSIX shell, run by `sh` whatever the login shell, and under sudo where the host says so."""
    stdin: bytes = field(default=b"", repr=False)
    """Never shown or journalled."""
    writes: bool = False
    """It may change something."""
    timeout_s: float = 60
    raw: bool = False
    """`script` is one command line for the host's own shell, unwrapped and alone: for Windows."""
    label: str = ""
    """What a long fixed script does. The journal and `-v` show it beside the script."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Text in the script that must not be shown."""
    private: bool = False
    """It can read a secret that is not in the script, as from a worker's files."""
    typed: tuple[str, ...] = field(default=(), repr=False)
    """What a person would type in place of a long script. `history` shows it."""
    traces: bool = False
    """Only the script knows that, and prints it after `TYPED`."""

    @property
    def confidential(self) -> bool:
        """Its output is never stored or posted, since no mask finds a secret in every encoding."""
        return self.private or bool(self.secrets)

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)


@dataclass(frozen=True, slots=True)
class Result:
    """Exactly one of `code` and `fault` is set.

    After `unreachable`, `untrusted` (a host key that is unknown or wrong) and `cancelled` the
    command did not start. After any other fault its outcome is unknown: it may still be running.
    `asleep` is a host that is often off, and did not answer or has stopped answering.
    """

    command: Command
    code: int | None
    stdout: bytes = b""
    """The command's own output, with no banner of a login shell."""
    stderr: bytes = b""
    fault: Fault | None = None
    cause: str = ""
    """The fault in words, with its remedy, and without the host's name so that causes fold."""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def typed(self) -> tuple[str, ...]:
        """What a person would have typed, free of secrets."""
        command = self.command
        printed = self.text.splitlines() if command.traces and not command.confidential else ()
        traced = (line.removeprefix(TYPED) for line in printed if line.startswith(TYPED))
        return tuple(map(command.redact, (*command.typed, *traced)))

    @property
    def complaint(self) -> str:
        """One line, free of secrets, on why the command did not succeed."""
        if self.fault:
            return self.cause
        said = (self.stderr or self.stdout).decode(errors="replace")
        if self.command.confidential and said.strip():
            return f"exit {self.code} {WITHHELD}"
        return gist(f"exit {self.code}: {said}")


class Runner(Protocol):
    def run(self, commands: Sequence[Command]) -> list[Result]:
        """Run commands, and return their results in the same order. Faults are results.

        Hosts work at the same time. One host's commands take one round trip and run in order, each
        with its own input, status and output, and whatever became of the one before.
        """


class StreamError(Exception):
    """A stream could not be opened, has ended or timed out. The message says which."""


class Stream(Protocol):
    """A command that stays running, to be talked to. It sees end of input when we go away."""

    def send(self, data: bytes, timeout_s: float) -> None: ...

    def readline(self, timeout_s: float) -> bytes:
        """The next line of its output, with no banner of a login shell before the first."""

    def close(self) -> None: ...


class Remote(Protocol):
    """Connections to hosts, each made when first needed and made again when it has dropped."""

    presence: "Presence"

    def run(
        self, commands: Sequence[Command], may_start: Callable[[], bool] = lambda: True
    ) -> list[Result]:
        """As `Runner.run`. `may_start` is asked just before each host's commands are sent."""

    def open(self, command: Command) -> Stream: ...

    def close(self) -> None: ...
