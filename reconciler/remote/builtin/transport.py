"""Links that connect when needed, directly or through a bastion that they share."""

import logging
import os
import select
import socket
import subprocess
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import gevent
from paramiko import Channel

from reconciler.remote import faults
from reconciler.remote.builtin.connection import ChannelPipe, Connection
from reconciler.remote.builtin.connector import Connector
from reconciler.remote.builtin.route import Route, Routes
from reconciler.remote.builtin.sockets import dial
from reconciler.remote.faults import FaultError
from reconciler.remote.handshakes import Handshakes
from reconciler.remote.link import Host, Knock, Link, Pipe
from reconciler.remote.process import reap, spawn

_LOOKUPS = 128


class Builtin:
    def __init__(self, ssh_config: Path | None) -> None:
        # It logs tracebacks for what we report as results.
        logging.getLogger("paramiko").setLevel(logging.CRITICAL + 1)
        self.handshakes = Handshakes()
        self.accepted_keys: set[bytes] = set()
        self._routes = Routes(ssh_config)
        self._bastions: dict[Route, _Link] = {}

    def link(self, host: Host) -> Link:
        return _Link(self, partial(self._routes.to, host))

    def bastion(self, route: Route) -> "_Link":
        return self._bastions.setdefault(route, _Link(self, lambda: route))

    def close(self) -> None:
        for link in self._bastions.values():
            link.close()


class _Link:
    lasting = True

    def __init__(self, builtin: Builtin, route: Callable[[], Route]) -> None:
        self._builtin = builtin
        self._route = route
        self._connection: Connection | None = None
        self._failure: FaultError | None = None
        self._proxy: subprocess.Popen[bytes] | None = None
        self._dialled: socket.socket | Channel | None = None
        """By a knock, for the login that follows it."""
        self._lock = threading.Lock()

    def connect(self) -> None:
        self._connected()

    def knock(self, knock: Knock, answered: Callable[[], None]) -> None:
        """It goes on to log in, since sshd logs and penalises a connection that doesn't."""
        if self._connection and self._connection.active:
            knock.sent = True
            if self._connection.answers(knock.timeout_s):
                answered()
                return
        self.close()
        route = replace(self._route(), connect_timeout_s=int(knock.timeout_s))
        if route.bastion:
            self._through(route.bastion)
        # Looking up a sleeping host's name can take seconds, in one of only ten threads.
        gevent.get_hub().threadpool.maxsize = _LOOKUPS
        knock.sent = not route.proxy_command
        try:
            plug = self._dial(route)
        except ConnectionResetError:
            raise faults.via_bastion(faults.connection_lost()) from None
        if route.proxy_command and not select.select([plug], [], [], knock.timeout_s)[0]:
            plug.close()
            self.close()
            raise faults.cannot_connect("Connection timed out")
        self._dialled = plug
        answered()
        self._connected()

    def start(self, line: str) -> Pipe:
        connection = self._connected()
        try:
            channel = connection.session()
        except FaultError:
            if connection.active:
                raise
            # It had dropped unnoticed. Nothing has started, so it is safe to go again.
            connection = self._connected()
            channel = connection.session()
        return ChannelPipe(connection, channel, line)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._proxy:
            reap(self._proxy)
        if self._dialled:
            self._dialled.close()
        self._connection = self._proxy = self._dialled = None

    def _connected(self) -> Connection:
        earlier = self._failure
        with self._lock:
            if self._connection and self._connection.active:
                return self._connection
            # All who waited for an attempt share its failure, rather than each wait for their own.
            if self._failure and self._failure is not earlier:
                raise self._failure
            if not self._dialled:
                self.close()
            try:
                self._connection = self._log_in(self._route())
            except FaultError as error:
                self._failure = error
                raise
            return self._connection

    def _log_in(self, route: Route) -> Connection:
        if route.bastion:
            self._through(route.bastion)
        proxy = route.proxy_command and "ProxyCommand"
        with self._builtin.handshakes.turn(route.address, route.port, proxy):
            connector = Connector(route, partial(self._dial, route), self._builtin.accepted_keys)
            return Connection(connector.log_in(), route)

    def _through(self, bastion: Route) -> Connection:
        try:
            return self._builtin.bastion(bastion)._connected()
        except FaultError as error:
            raise faults.via_bastion(error) from error

    def _dial(self, route: Route) -> socket.socket | Channel:
        if plug := self._dialled:
            self._dialled = None
            return plug
        if route.bastion:
            return self._tunnel(route.bastion, route)
        if route.proxy_command:
            return self._run_proxy(route.proxy_command)
        try:
            return dial(route.address, route.port, route.connect_timeout_s)
        except TimeoutError as error:
            raise faults.cannot_connect("Connection timed out") from error
        except (OSError, UnicodeError, OverflowError) as error:
            raise faults.cannot_connect(getattr(error, "strerror", None) or str(error)) from error

    def _tunnel(self, bastion: Route, route: Route) -> Channel:
        try:
            return self._through(bastion).tunnel(route)
        except FaultError as error:
            if error.fault == "lost":
                raise ConnectionResetError from error
            raise

    def _run_proxy(self, command: str) -> socket.socket:
        self.close()
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(True)
            files = (theirs.fileno(), theirs.fileno(), subprocess.DEVNULL)
            shell = os.environ.get("SHELL") or "/bin/sh"
            self._proxy = spawn([shell, "-c", f"exec {command}"], files)
        return ours
