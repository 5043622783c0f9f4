"""A plugin in a process of its own, where it can hang, exit or print without harming the run."""

import logging
import os
import select
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from reconciler.model.errors import FailedError, InputError, Mistake
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import Description, Schema
from reconciler.plugins.options import check_schema, checked
from reconciler.plugins.passwords import secrets_in
from reconciler.plugins.wire import Guest, Message
from reconciler.remote.commands import WITHHELD, redact

_LOG = logging.getLogger("reconciler.plugins")
_LOAD_S = 30
_KEPT_OUTPUT = 1 << 20
_LOCK_CHECK_S = 1

Answerer = Callable[..., object]


class _StopError(Exception):
    """The plugin must be stopped. The message goes on from "The plugin NAME"."""


class Worker:
    """Loads the plugin at once, or raises InputError. One that hung or died is loaded again."""

    def __init__(self, reference: PluginRef, guest: type[Guest]) -> None:
        self.reference = reference
        self._guest = guest
        self.secrets: set[str] = set()
        self._process: _Process | None = None
        try:
            self.description = self._start()
        except FailedError as error:
            raise InputError(Mistake(reference.source, reference.line, str(error))) from error
        check_schema(reference, self.description.schema)

    def options(self, reference: PluginRef) -> dict[str, object]:
        """The reference's options with their defaults, or InputError. Passwords are noted."""
        options = checked(reference, self.description.schema)
        self.note_passwords(options, self.description.schema)
        return options

    def note_passwords(self, given: object, schema: Schema) -> None:
        self.secrets.update(filter(None, secrets_in(given, schema)))

    def call(
        self,
        method: str,
        *arguments: object,
        answer: Answerer | None = None,
        locked: Callable[[], bool] = lambda: True,
    ) -> Any:
        """Call the guest's method, or raise FailedError. `answer` serves the guest's questions.

        A plugin may write by its own means, so it is stopped as soon as `locked` turns false.
        """
        try:
            if self._process is None:
                self._start()
            return self._exchange((method, arguments), self.reference.timeout_s, answer, locked)
        except InputError as error:
            raise FailedError(self.presentable(str(error))) from error

    def presentable(self, text: str) -> str:
        """The plugin's own words, unless it has a password: no mask finds one in every encoding."""
        if not (text and self.secrets):
            return text
        self._log(text)
        return WITHHELD

    def _start(self) -> Description:
        self._process = _Process()
        try:
            patience = max(self.reference.timeout_s, _LOAD_S)
            description: Description = self._exchange((self._guest, self.reference), patience)
        except BaseException:
            self._stop()
            raise
        return description

    def _exchange(
        self,
        request: object,
        timeout_s: float,
        answer: Answerer | None = None,
        locked: Callable[[], bool] = lambda: True,
    ) -> Any:
        process = self._process
        assert process is not None
        try:
            kind, body = _converse(process, request, timeout_s, answer, locked)
            if kind == "failure" and self.secrets:
                body = f"failed {self.presentable(body)}"
        except _StopError as error:
            process.kill_all()
            self._stop()
            kind, body = "failure", str(error)
        except (EOFError, ConnectionError):
            status = self._stop()
            how = f"signal {-status}" if status < 0 else f"status {status}"
            kind, body = "failure", f"exited ({how}) without an answer."
        except BaseException:
            # Its late answer would be taken for the next call's.
            self._stop()
            raise
        finally:
            self._log(process.take_output())
        if kind == "failure":
            raise FailedError(f'The plugin "{self.reference.name}" {body}')
        if kind == "mistakes":
            raise InputError(*body)
        return body

    def _log(self, text: str) -> None:
        if self.secrets and not sys.stderr.isatty():
            return
        for line in redact(text, self.secrets).splitlines():
            _LOG.info("[%s] %s", self.reference.name, line)

    def _stop(self) -> int:
        process, self._process = self._process, None
        return (process.stop() or 0) if process else 0


def _converse(
    process: "_Process",
    request: object,
    timeout_s: float,
    answer: Answerer | None,
    locked: Callable[[], bool],
) -> Message:
    """The time that we take to answer, as for a remote command, is not the plugin's."""
    process.requests.send(request)
    left = timeout_s
    while left > 0:
        began = time.monotonic()
        message = process.receive(began + min(left, _LOCK_CHECK_S))
        left -= time.monotonic() - began
        if not locked():
            raise _StopError("was stopped, because the lock was lost.")
        match message:
            case "progress", _:
                left = timeout_s
            case "question", question if answer:
                process.requests.send(answer(*question))
            case kind, body:
                return kind, body
    raise _StopError(f"gave no answer within {timeout_s:g} s, and was stopped.")


class _Process:
    def __init__(self) -> None:
        their_requests, self.requests = Pipe(duplex=False)
        self._replies, their_replies = Pipe(duplex=False)
        self._printed, their_output = os.pipe()
        os.set_blocking(self._printed, False)
        self._output = b""
        ends = (their_requests.fileno(), their_replies.fileno())
        child = subprocess.Popen(
            [sys.executable, "-BPu", "-m", "reconciler.plugins.child", *map(str, ends)],
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=ends,
            # Ctrl-C lets a step finish, and what the plugin starts can be ended with it.
            start_new_session=True,
            # The same inputs must give the same plan, also from a plugin that walks a set.
            env=os.environ | {"PYTHONHASHSEED": "0"},
        )
        their_requests.close()
        their_replies.close()
        # Our copy of the output's other end stays open, so that it never reads as ended.
        weakref.finalize(self, _close, self._printed, their_output)
        self.stop = weakref.finalize(self, _kill, child)
        self._pid = child.pid

    def kill_all(self) -> None:
        """Also what the plugin started, which is likely what it hangs on."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)

    def receive(self, deadline: float) -> Message | None:
        sources = [self._replies.fileno(), self._printed]
        while (left := deadline - time.monotonic()) > 0:
            # Looked up now, so that it is gevent's once that is patched in.
            ready, _, _ = select.select(sources, [], [], left)
            if sources[0] in ready:
                message: Message = self._replies.recv()
                return message
            self._read_output()
        return None

    def take_output(self) -> str:
        self._read_output()
        output, self._output = self._output, b""
        return output.decode(errors="replace")

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            self._output += os.read(self._printed, _KEPT_OUTPUT)
        if len(self._output) > 2 * _KEPT_OUTPUT:
            # Whole lines only: half a password would not be recognised.
            self._output = self._output[-_KEPT_OUTPUT:].partition(b"\n")[2]


def _kill(child: "subprocess.Popen[bytes]") -> int:
    child.kill()
    return child.wait()


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
