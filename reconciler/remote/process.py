"""A command that is a child process of ours."""

import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from reconciler.remote.faults import FaultError

_GRACE_S = 0.5


def spawn(
    arguments: Sequence[str], files: Sequence[int], env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """In a session of its own, where it has no terminal to prompt on and Ctrl-C doesn't reach."""
    stdin, stdout, stderr = files
    try:
        return subprocess.Popen(
            arguments, stdin=stdin, stdout=stdout, stderr=stderr, env=env, start_new_session=True
        )
    except OSError as error:
        raise FaultError("unreachable", f"can't run {arguments[0]}: {error.strerror}") from error


def reap(process: subprocess.Popen[bytes]) -> None:
    """End a process whose input has been closed, if it doesn't go by itself."""
    for end in (process.terminate, process.kill):
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_S)
            return
        # Under sudo it may no longer be ours to signal.
        with suppress(PermissionError):
            end()


class ProcessPipe:
    def __init__(self, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        (child_in, self._stdin), (self._stdout, child_out) = os.pipe(), os.pipe()
        self._stderr, child_err = os.pipe()
        self._open = {self._stdin, self._stdout, self._stderr}
        theirs = (child_in, child_out, child_err)
        try:
            self._process = spawn(arguments, theirs, env)
        except FaultError:
            self._close(*self._open)
            raise
        finally:
            for file in theirs:
                os.close(file)
        for file in self._open:
            os.set_blocking(file, False)

    def write(self, data: memoryview) -> int:
        try:
            return os.write(self._stdin, data)
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            # It wants no more input. What it printed and its exit code are still to be read.
            return len(data)

    def end_input(self) -> None:
        self._close(self._stdin)

    def read(self, timeout_s: float, writing: bool) -> tuple[bytes, bytes] | int:
        outputs = self._open - {self._stdin}
        if not outputs:
            with suppress(subprocess.TimeoutExpired):
                code = self._process.wait(timeout_s)
                return code if code >= 0 else 128 - code
            return b"", b""
        poll = select.poll()
        for file in outputs:
            poll.register(file, select.POLLIN)
        if writing:
            poll.register(self._stdin, select.POLLOUT)
        poll.poll(timeout_s * 1000)
        return self._read(self._stdout), self._read(self._stderr)

    def close(self) -> None:
        self._close(*self._open)
        reap(self._process)

    def _read(self, file: int) -> bytes:
        with suppress(BlockingIOError):
            if file in self._open and (data := os.read(file, 1 << 16)):
                return data
            self._close(file)
        return b""

    def _close(self, *files: int) -> None:
        for file in self._open.intersection(files):
            self._open.remove(file)
            os.close(file)
