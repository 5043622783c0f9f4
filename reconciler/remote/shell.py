"""A POSIX shell on a host, which reads its commands from us.

Scripts and their input travel as shell text on standard input. So they can have any size, never
show in `ps` and never pass through the login shell, whatever its quoting.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from reconciler.remote.commands import Command, Result, StreamError, gist
from reconciler.remote.conversation import Conversation, EndedError, Listener
from reconciler.remote.faults import FaultError
from reconciler.remote.link import Host, Link

_GREETING_S = 45

_MARK = f"reconcile-{os.urandom(12).hex()}-"
_ENDING = re.compile(_MARK.encode() + rb"\d{3}")
# The shell exits once nobody listens, so that what was queued behind a hung command never runs.
_END = f"printf {_MARK}%03d $? || exit; printf {_MARK}%03d 0 >&2"
_NEWLINE = re.compile(b"\n")

_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'" else f"\\0{byte:03o}"
    for byte in range(256)
]


class Shell:
    def __init__(self, link: Link, host: Host) -> None:
        """Start a shell, and wait until it has printed its banners and is ready."""
        self._talk = Conversation(link.start(_command_line(host)))
        try:
            self._greet()
        except EndedError as end:
            self.close()
            said = (self._talk.stderr or self._talk.stdout).decode(errors="replace")
            raise _refusal(end.code, gist(said)) from end
        except FaultError:
            self.close()
            raise

    def answers(self, ahead: Sequence[Command] = ()) -> bool:
        """Whether it is still there, with nothing left in the background that prints into it.

        The commands in `ahead` are sent with the question, and may run whatever the answer.
        """
        try:
            return not self._greet(then="\n" + "".join(map(_step, ahead)))
        except (EndedError, FaultError):
            return False

    def send(self, commands: Sequence[Command]) -> None:
        self._talk.say(_encode("".join(map(_step, commands))))

    def results(self, commands: Sequence[Command]) -> Iterator[Result]:
        """Of commands that were sent. After a FaultError the shell is of no use."""
        for command in commands:
            try:
                with self._talk.within(command.timeout_s) as listener:
                    result = Result(command, *self._outcome(listener))
            except EndedError as end:
                raise FaultError("lost", "the command's shell was killed") from end
            yield result

    def stream(self, command: Command) -> "ShellStream":
        """Give the rest of the shell's life, and of its input, to one command."""
        # A shell reads ahead, so the command's input must wait until this line has been read.
        try:
            self._greet(then=f"; {_evaluate(command)}; exit\n")
        except (EndedError, FaultError) as error:
            self.close()
            raise StreamError("the connection was lost") from error
        self._talk.say(command.stdin)
        self._talk.write()
        return ShellStream(self._talk, command)

    def close(self) -> None:
        self._talk.close()

    def _greet(self, then: str = "\n") -> bytes:
        self._talk.say(_encode(_END + then))
        with self._talk.within(_GREETING_S) as listener:
            _, stdout, stderr = self._outcome(listener)
        return stdout + stderr

    def _outcome(self, listener: Listener) -> tuple[int, bytes, bytes]:
        stdout, ending = listener.take(self._talk.stdout, _ENDING)
        stderr, _ = listener.take(self._talk.stderr, _ENDING)
        return int(ending[-3:]), stdout, stderr


class ShellStream:
    def __init__(self, talk: Conversation, command: Command) -> None:
        self._talk = talk
        self._command = command
        self._closed = False

    def send(self, data: bytes, timeout_s: float) -> None:
        with self._within(timeout_s) as listener:
            self._talk.say(data)
            listener.until_sent()

    def readline(self, timeout_s: float) -> bytes:
        with self._within(timeout_s) as listener:
            return b"".join(listener.take(self._talk.stdout, _NEWLINE))

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._talk.close()

    @contextmanager
    def _within(self, timeout_s: float) -> Iterator[Listener]:
        if self._closed:
            raise StreamError("the stream is closed")
        try:
            with self._talk.within(timeout_s) as listener:
                yield listener
        except FaultError as error:
            raise StreamError(error.cause) from error
        except EndedError as end:
            result = Result(self._command, end.code, stderr=bytes(self._talk.stderr))
            raise StreamError(f"the command has ended ({result.complaint})") from end


def _command_line(host: Host) -> str:
    """Plain words, which mean the same to every login shell."""
    account = host.become_user or "root"
    if not host.become or account == host.user:
        return "sh"
    return f"sudo -n -H -u {shlex.quote(account)} -- sh"


def _refusal(code: int, said: str) -> FaultError:
    if "sudo" in said:
        return FaultError(
            "unreachable",
            f"sudo failed ({said}). Let the account run sh through sudo with no password and no "
            "terminal, or turn ansible_become off",
        )
    return FaultError("unreachable", f"no POSIX shell could be started (exit {code}: {said})")


def _evaluate(command: Command) -> str:
    # The space keeps a leading dash from being an option of eval.
    return f"eval {shlex.quote(' ' + command.script)}"


def _step(command: Command) -> str:
    run = f"({_evaluate(command)})"
    if not command.stdin:
        return f"{run} </dev/null; {_END}\n"
    data = command.stdin.decode("latin-1").translate(_ESCAPES)
    return f"printf %b '{data}' 2>/dev/null | {run}; {_END}\n"


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
