"""One host's commands: what is sent when, and what a fault means for each of them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import takewhile

from reconciler.remote.commands import Command, Result, Stream, StreamError
from reconciler.remote.conversation import Conversation
from reconciler.remote.faults import FaultError, LoginError
from reconciler.remote.link import Host, Link
from reconciler.remote.shell import Shell

_WINDOWS_KEYS = (
    r". On Windows an administrator's key belongs in "
    r"C:\ProgramData\ssh\administrators_authorized_keys"
)


class Session:
    def __init__(self, host: Host, link: Link) -> None:
        self._host = host
        self.link = link
        self._idle: list[Shell] = []

    def run(self, commands: Sequence[Command], may_start: Callable[[], bool]) -> list[Result]:
        results: list[Result] = []
        waiting = deque(commands)
        while waiting:
            send = self._run_raw if waiting[0].raw else self._run_in_shell
            try:
                for result in send(list(waiting), may_start):
                    results.append(result)
                    waiting.popleft()
            except FaultError as error:
                results.append(failed(waiting.popleft(), error))
                if not _can_go_on(error, waiting):
                    return results + [failed(command, _after(error)) for command in waiting]
        return results

    def open(self, command: Command) -> Stream:
        try:
            return self._shell().stream(command)
        except FaultError as error:
            raise StreamError(error.cause) from error

    def close(self) -> None:
        self.link.close()
        while self._idle:
            self._idle.pop().close()

    def _run_raw(self, waiting: list[Command], may_start: Callable[[], bool]) -> Iterator[Result]:
        command = waiting[0]
        self.link.connect()
        _check(may_start)
        with closing(Conversation(self.link.start(command.script))) as talk:
            talk.say(command.stdin, last=True)
            with talk.within(command.timeout_s) as listener:
                code = listener.until_exit()
        yield Result(command, code, bytes(talk.stdout), bytes(talk.stderr))

    def _run_in_shell(
        self, waiting: list[Command], may_start: Callable[[], bool]
    ) -> Iterator[Result]:
        batch = list(takewhile(lambda command: not command.raw, waiting))
        # Reads are safe to send again, so they needn't wait to hear that a kept shell is there.
        early = not any(command.writes for command in batch) and may_start()
        sent = self._kept_shell(batch) if early else None
        shell = sent or self._shell()
        try:
            if not sent:
                _check(may_start)
                shell.send(batch)
            yield from shell.results(batch)
        except BaseException:
            shell.close()
            raise
        if self.link.lasting:
            self._idle.append(shell)
        else:
            shell.close()

    def _kept_shell(self, ahead: Sequence[Command] = ()) -> Shell | None:
        if self._idle:
            shell = self._idle.pop()
            if shell.answers(ahead):
                return shell
            shell.close()
        return None

    def _shell(self) -> Shell:
        """A shell that has just answered. No command has been sent yet, so trying again is safe."""
        try:
            return self._kept_shell() or self._new_shell(tries=2)
        except FaultError as error:
            if error.fault in ("unreachable", "untrusted"):
                raise
            raise FaultError("unreachable", f"no shell answered: {error}") from error

    def _new_shell(self, tries: int) -> Shell:
        self.link.connect()
        try:
            return Shell(self.link, self._host)
        except FaultError as error:
            if error.fault != "lost" or tries == 1:
                raise
        return self._new_shell(tries - 1)


def _check(may_start: Callable[[], bool]) -> None:
    if not may_start():
        raise FaultError("cancelled", "the command was cancelled before it started")


def _can_go_on(error: FaultError, waiting: Sequence[Command]) -> bool:
    """Reads go on in a new shell. A write might overtake the command that is still running."""
    return error.fault in ("timeout", "overflow") and not any(c.writes for c in waiting)


def _after(error: FaultError) -> FaultError:
    if error.fault in ("timeout", "overflow"):
        return FaultError("lost", f"an earlier command on the host failed: {error.cause}")
    return error


def failed(command: Command, error: FaultError) -> Result:
    hint = _WINDOWS_KEYS if command.raw and isinstance(error, LoginError) else ""
    return Result(command, None, fault=error.fault, cause=command.redact(error.cause) + hint)
