"""The transport that runs the system's `ssh`, with one shared connection for each host."""

import itertools
import os
import random
import re
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from reconciler.remote import faults
from reconciler.remote.address import ALIVE_COUNT, ALIVE_INTERVAL_S, CONNECT_TIMEOUT_S, address_of
from reconciler.remote.commands import gist
from reconciler.remote.conversation import Conversation
from reconciler.remote.faults import FaultError
from reconciler.remote.handshakes import RETRIES, RETRY_PAUSE_S, Handshakes
from reconciler.remote.link import Host, Knock, Link, Pipe
from reconciler.remote.process import ProcessPipe
from reconciler.remote.ssh_config import (
    Options,
    SshConfig,
    config_files,
    parse_options,
    portable_text,
)

_LOGIN_S = 120
_SSH_FAILED = 255

# These win over the site's configuration.
_FORCED = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "LogLevel=INFO",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ControlMaster=auto",
    # How long a shared connection outlives us if we are killed.
    "ControlPersist=60",
)
_DEFAULTS = (
    f"ConnectTimeout={CONNECT_TIMEOUT_S}",
    f"ServerAliveInterval={ALIVE_INTERVAL_S}",
    f"ServerAliveCountMax={ALIVE_COUNT - 1}",
)
_DROPPED = re.compile(r"exchange_identification|Connection (reset|closed) by")
_PROXY_FAILED = "UNKNOWN port 65535"


class OpenSsh:
    def __init__(self, ssh_config: Path | None) -> None:
        self._given = ssh_config
        # Not TMPDIR, which may be too long for the name of a socket.
        self._folder = Path(tempfile.mkdtemp(prefix="reconcile-ssh.", dir="/tmp"))
        self._numbers = itertools.count()
        self._handshakes = Handshakes()
        self._first_logins: dict[str, threading.Event] = {}

    def link(self, host: Host) -> Link:
        return _Link(self, host, self._folder / str(next(self._numbers)))

    def close(self) -> None:
        for bastion in self._folder.glob("via-*"):
            _stop_sharing(bastion)
        shutil.rmtree(self._folder, ignore_errors=True)

    def config(self) -> Path:
        """The site's configuration inside ours. Unlike options, a file also reaches ProxyJump."""
        path = self._folder / "config"
        # During a long watch, /tmp may be cleaned.
        if path.exists():
            return path
        # Copied, since Include refuses the group-writable files of a usual checkout.
        parts = [
            "\n".join((*_FORCED, f"ControlPath={self._folder}/via-%C")),
            *map(portable_text, config_files(self._given)),
            "\n".join(_DEFAULTS),
        ]
        path.write_text("\nHost *\n".join(parts) + "\n", "utf-8")
        return path

    @contextmanager
    def turn(self, host: Host) -> Iterator[None]:
        address = address_of(host)
        options = self._settings.lookup(address)
        words = [*options.get("proxyjump", ()), *options.get("proxycommand", ())]
        if re.search(r"(?i:proxy)|(^| )-J", " ".join(host.ssh_args)):
            words = list(host.ssh_args)
        proxy = None if words == ["none"] else " ".join(words)
        with (
            self._behind_first_login(proxy),
            self._handshakes.turn(options.get("hostname", [address])[0], host.port, proxy),
        ):
            yield

    @cached_property
    def _settings(self) -> SshConfig:
        return SshConfig(self._given)

    @contextmanager
    def _behind_first_login(self, proxy: str | None) -> Iterator[None]:
        """One host goes ahead, so that the others find the bastion's connection there to share."""
        mine = threading.Event()
        first = self._first_logins.setdefault(proxy, mine) if proxy else mine
        if first is not mine:
            first.wait()
        try:
            yield
        finally:
            mine.set()


class _Link:
    lasting = True

    def __init__(self, ssh: OpenSsh, host: Host, socket: Path) -> None:
        self._ssh = ssh
        self._host = host
        self._socket = socket
        self._lock = threading.Lock()

    def connect(self) -> None:
        with self._lock:
            if not self._socket.exists():
                with self._ssh.turn(self._host):
                    self._log_in()

    def knock(self, knock: Knock, answered: Callable[[], None]) -> None:
        options = self._options
        try:
            if "hostname" not in options or options.keys() & {"proxyjump", "proxycommand"}:
                self._knock_through_proxy(knock.timeout_s)
            else:
                knock.sent = True
                _dial(options["hostname"][0], int(options["port"][0]), knock.timeout_s)
        except FaultError:
            # A shared connection to a host that has gone would hold up the commands after it.
            self.close()
            raise
        answered()

    @cached_property
    def _options(self) -> Options:
        with closing(Conversation(ProcessPipe(self._arguments("-G")))) as talk:
            with talk.within(_LOGIN_S) as listener:
                listener.until_exit()
            return parse_options(os.fsdecode(bytes(talk.stdout)))

    def _knock_through_proxy(self, timeout_s: float) -> None:
        """Only a whole login shows anything. Any other failure is for `connect` to explain."""
        arguments = [*self._arguments("-o", f"ConnectTimeout={timeout_s:.0f}"), "exit"]
        code, said = _finish(arguments, 2 * timeout_s)
        if code == _SSH_FAILED and faults.is_silence(said):
            raise faults.cannot_connect("Connection timed out")

    def start(self, line: str) -> Pipe:
        return _SshPipe([*self._arguments(), line], _environment())

    def close(self) -> None:
        if self._socket.exists():
            _stop_sharing(self._socket)

    def _log_in(self) -> None:
        for retries_left in range(RETRIES, -1, -1):
            code, said = _finish(self._arguments("-f", "-N"))
            if code == 0:
                return
            if _PROXY_FAILED in said and "timed out" not in said:
                # ssh discards what a proxy says on behalf of a connection that is to persist.
                said = _finish([*self._arguments("-o", "ControlPersist=no"), "exit"])[1] or said
            if not retries_left or not _DROPPED.match(said.removeprefix("kex_")):
                raise _explain(said)
            time.sleep(random.uniform(*RETRY_PAUSE_S))

    def _arguments(self, *extra: str) -> list[str]:
        host = self._host
        arguments = ["ssh", "-F", str(self._ssh.config()), *extra]
        for option in (*_FORCED, f"ControlPath={self._socket}"):
            arguments += ["-o", option]
        for flag, value in (("-p", host.port), ("-l", host.user), ("-i", host.key_file)):
            arguments += [flag, str(value)] if value else []
        return [*arguments, *host.ssh_args, "-T", "--", address_of(host)]


class _SshPipe(ProcessPipe):
    def read(self, timeout_s: float, writing: bool) -> tuple[bytes, bytes] | int:
        heard = super().read(timeout_s, writing)
        if heard == _SSH_FAILED:
            raise faults.connection_lost()
        return heard


def _environment() -> dict[str, str]:
    return os.environ | {"SSH_ASKPASS_REQUIRE": "never"}


def _dial(address: str, port: int, timeout_s: float) -> None:
    try:
        socket.create_connection((address, port), timeout_s).close()
    except (OSError, UnicodeError) as error:
        raise faults.cannot_connect(getattr(error, "strerror", None) or str(error)) from error


def _finish(arguments: Sequence[str], timeout_s: float = _LOGIN_S) -> tuple[int, str]:
    with closing(Conversation(ProcessPipe(arguments, _environment()))) as talk:
        talk.say(b"", last=True)
        try:
            with talk.within(timeout_s) as listener:
                return listener.until_exit(), talk.stderr.decode(errors="replace")
        except FaultError as error:
            raise faults.cannot_connect(error.cause) from error


def _stop_sharing(socket: Path) -> None:
    with suppress(FaultError):
        _finish(["ssh", "-F", "none", "-S", str(socket), "-O", "exit", "host"])


def _explain(said: str) -> FaultError:
    if "REVOKED" in said or "revoked by file" in said:
        error = faults.revoked_host_key()
    elif "IDENTIFICATION HAS CHANGED" in said:
        error = faults.changed_host_key()
    elif "Host key verification failed" in said:
        error = faults.unknown_host_key()
    elif login := re.search(r"(\S+)@\S+: Permission denied", said):
        error = faults.LoginError(login[1])
    elif reason := re.search(r"(?:connect to host|resolve hostname|open failed).*: (.*\w)", said):
        return faults.cannot_connect(reason[1])
    else:
        return faults.cannot_connect(gist(said))
    return faults.via_bastion(error) if _PROXY_FAILED in said else error
