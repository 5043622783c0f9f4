"""Connections to the hosts of an inventory, whichever transport each one uses."""

import resource
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reconciler.remote.commands import Command, Remote, Result, Stream
from reconciler.remote.faults import connection_lost
from reconciler.remote.greenlets import prepare
from reconciler.remote.link import Host, Transport
from reconciler.remote.parallel import for_each
from reconciler.remote.presence import ASLEEP, Presence
from reconciler.remote.session import Session, failed

__all__ = ["connect", "prepare"]

_AT_ONCE = 512
_FILES_WANTED = 65536
_FILES_FOR_OTHER_USES = 64
_FILES_PER_HOST = 12
"""At worst: a kept `ssh` process, and another one while it is being started."""


def connect(
    hosts: Mapping[str, Host], *, ssh_config: Path | None = None, transport: str | None = None
) -> Remote:
    """`transport` overrides the inventory's choice between the two that speak SSH."""
    return Connections(hosts, ssh_config, transport)


class Connections:
    def __init__(
        self, hosts: Mapping[str, Host], ssh_config: Path | None, transport: str | None
    ) -> None:
        self.presence = Presence()
        self._hosts = hosts
        self._ssh_config = ssh_config
        self._override = transport
        self._transports: dict[str, Transport] = {}
        self._kept: dict[str, Session] = {}
        self._capacity = max(1, (_raise_file_limit() - _FILES_FOR_OTHER_USES) // _FILES_PER_HOST)
        self._lock = threading.Lock()

    def run(
        self, commands: Sequence[Command], may_start: Callable[[], bool] = lambda: True
    ) -> list[Result]:
        places: dict[str, list[int]] = defaultdict(list)
        for place, command in enumerate(commands):
            places[command.host].append(place)
        results: dict[int, Result] = {}
        often_off = [name for name in places if name in self.presence.hosts]
        links = {name: self._session(name, keep=True).link for name in often_off}
        # A host that is written to has just been seen awake.
        roll = self.presence.call(links, patient=any(command.writes for command in commands))

        def visit(name: str) -> None:
            session = self._session(name, keep=len(self._kept) < self._capacity)
            its = [commands[place] for place in places[name]]
            try:
                with roll.visit(name) as error:
                    done = [failed(c, error) for c in its] if error else session.run(its, may_start)
                if name in links:
                    done = list(map(_asleep_if_lost, done))
                results.update(zip(places[name], done, strict=True))
            finally:
                if self._kept.get(name) is not session:
                    session.close()

        for_each(sorted(places, key=links.__contains__), visit, min(_AT_ONCE, self._capacity))
        return [results[place] for place in range(len(commands))]

    def open(self, command: Command) -> Stream:
        return self._session(command.host, keep=True).open(command)

    def close(self) -> None:
        sessions, self._kept = self._kept, {}
        for_each(sessions.values(), Session.close, min(_AT_ONCE, self._capacity))
        while self._transports:
            self._transports.popitem()[1].close()

    def _session(self, name: str, keep: bool) -> Session:
        with self._lock:
            if name in self._kept:
                return self._kept[name]
            host = self._hosts[name]
            session = Session(host, self._transport(host).link(host))
            if keep:
                self._kept[name] = session
            return session

    def _transport(self, host: Host) -> Transport:
        kind = "local" if host.connection == "local" else self._override or host.connection
        if kind not in self._transports:
            self._transports[kind] = _load(kind, self._ssh_config)
        return self._transports[kind]


def _asleep_if_lost(result: Result) -> Result:
    is_lost = result.fault == "lost" and result.cause == connection_lost().cause
    return replace(result, fault="asleep", cause=ASLEEP) if is_lost else result


def _load(kind: str, ssh_config: Path | None) -> Transport:
    if kind == "local":
        from reconciler.remote.local import Local

        return Local()
    if kind == "openssh":
        from reconciler.remote.openssh import OpenSsh

        return OpenSsh(ssh_config)
    if kind == "paramiko":
        from reconciler.remote.builtin.transport import Builtin

        return Builtin(ssh_config)
    raise ValueError(f"A {kind} host can't be reached along with real ones.")


def _raise_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
