"""A connection that has logged in, and the commands on it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, cast

import gevent
from paramiko import Channel, ChannelException, SSHException, Transport

from reconciler.remote import faults
from reconciler.remote.builtin.route import Route
from reconciler.remote.faults import FaultError

BROKEN = (SSHException, EOFError, OSError)
_WINDOW_POLL_S = 0.005
_PACKET = 1 << 15
_ALL = 1 << 30


class Connection:
    def __init__(self, transport: Transport, route: Route) -> None:
        self.alive_interval_s = route.alive_interval_s
        self._transport = transport
        self._patience_s = route.alive_interval_s * max(1, route.alive_count - 1)
        self._probe: gevent.Greenlet[[], None] | None = None

    @property
    def active(self) -> bool:
        return self._transport.is_active()

    def session(self) -> Channel:
        with self.guarded():
            try:
                return self._transport.open_session()
            except ChannelException as error:
                raise FaultError("unreachable", "sshd refused a session (MaxSessions)") from error

    def tunnel(self, route: Route) -> Channel:
        """A way through this host to another."""
        place = (route.address, route.port)
        try:
            return self._transport.open_channel(
                "direct-tcpip", place, ("127.0.0.1", 0), timeout=route.connect_timeout_s
            )
        except BROKEN as error:
            self.probe().join()
            if not self.active:
                raise faults.connection_lost() from error
            raise faults.cannot_connect("the bastion can't reach it, or may not forward") from error

    def probe(self) -> "gevent.Greenlet[[], None]":
        """Ask for a sign of life in the background, and drop the connection if none comes."""
        if not self._probe:
            self._probe = gevent.spawn(self._ask)
        return self._probe

    def answers(self, timeout_s: float) -> bool:
        probe = self.probe()
        probe.join(timeout_s)
        return probe.ready() and self.active

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For calls that wait on the network. One that is cut short leaves half a packet behind."""
        try:
            with gevent.Timeout(self._patience_s, TimeoutError):
                yield
        except BROKEN as error:
            self.close()
            raise faults.connection_lost() from error

    def close(self) -> None:
        with suppress(*BROKEN):
            self._transport.close()

    def _ask(self) -> None:
        with suppress(FaultError), self.guarded():
            self._transport.global_request("keepalive@openssh.com")


class ChannelPipe:
    def __init__(self, connection: Connection, channel: Channel, line: str) -> None:
        self._connection = connection
        self._channel = channel
        self._arrived = threading.Event()
        # Emptying one buffer would clear the event while there is more in the other.
        set_only = cast(Any, SimpleNamespace(set=self._arrived.set, clear=lambda: None))
        channel.in_buffer.set_event(set_only)
        channel.in_stderr_buffer.set_event(set_only)
        self._heard = time.monotonic()
        with connection.guarded():
            channel.exec_command(line)

    def write(self, data: memoryview) -> int:
        if not self._channel.send_ready():
            return 0
        self._heard = time.monotonic()
        with self._connection.guarded():
            # A command that wants no more input has still an exit code to be read.
            if self._channel.closed:
                return len(data)
            return self._channel.send(bytes(data[:_PACKET])) or len(data)

    def end_input(self) -> None:
        with self._connection.guarded():
            self._channel.shutdown_write()

    def read(self, timeout_s: float, writing: bool) -> tuple[bytes, bytes] | int:
        channel, interval_s = self._channel, self._connection.alive_interval_s
        if time.monotonic() - self._heard >= interval_s:
            self._heard = time.monotonic()
            self._connection.probe()
        # paramiko has no event for room to write.
        wait_s = min(timeout_s, _WINDOW_POLL_S if writing else interval_s)
        ended = channel.eof_received or channel.closed
        if not (ended or self._arrived.wait(wait_s)):
            return b"", b""
        output = self._output()
        if any(output):
            self._heard = time.monotonic()
        elif ended and channel.status_event.wait(wait_s):
            return self._exit_code()
        return output

    def close(self) -> None:
        if self._connection.active:
            with suppress(FaultError), self._connection.guarded():
                self._channel.close()

    def _output(self) -> tuple[bytes, bytes]:
        channel = self._channel
        # Reading may send the server a larger window.
        with self._connection.guarded():
            self._arrived.clear()
            stdout = channel.recv(_ALL) if channel.recv_ready() else b""
            return stdout, channel.recv_stderr(_ALL) if channel.recv_stderr_ready() else b""

    def _exit_code(self) -> int:
        code = self._channel.recv_exit_status()
        if code == -1:
            raise faults.connection_lost()
        return code
