"""Logging in to one host, with strict host keys and no prompts."""

import random
import time
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import gevent
from paramiko import PKey, Transport
from paramiko.ssh_exception import IncompatiblePeer

from reconciler.remote import faults
from reconciler.remote.builtin.connection import BROKEN
from reconciler.remote.builtin.identities import identities, offered, why_no_key
from reconciler.remote.builtin.known_hosts import HostKey, load_known_hosts
from reconciler.remote.builtin.route import Route
from reconciler.remote.handshakes import RETRIES, RETRY_PAUSE_S

_LOGIN_S = 60
_IDLE_KEEPALIVE_S = 60


class _QuietTransport(Transport):
    # paramiko wakes ten times a second for each connection: too often for a thousand idle ones.
    _active_check_timeout = _IDLE_KEEPALIVE_S / 2


class Connector:
    def __init__(self, route: Route, dial: Callable[[], Any], accepted: set[bytes]) -> None:
        """`accepted` collects the keys that have worked, which are tried first on other hosts."""
        self._route = route
        self._dial = dial
        self._known = load_known_hosts(route.known_hosts)
        self._kinds: Set[str] = self._known.likely_kinds(route.known_as)
        self._accepted = accepted
        self._untried = sorted(identities(route), key=lambda key: offered(key) not in accepted)

    def log_in(self) -> Transport:
        """A handshake that the server drops is tried again."""
        for retry in range(RETRIES + 1):
            if retry:
                time.sleep(random.uniform(*RETRY_PAUSE_S))
            with suppress(*BROKEN):
                while not self._attempt():
                    pass
                return self._transport
        raise faults.cannot_connect("the server closed the connection during login")

    def _attempt(self) -> bool:
        """False if there is more to try, on a new connection."""
        with ExitStack() as undo:
            self._transport = _QuietTransport(self._dial())
            undo.callback(self._transport.close)
            if not (self._verify(self._shake_hands()) and self._authenticate()):
                return False
            self._transport.set_keepalive(_IDLE_KEEPALIVE_S)
            undo.pop_all()
        return True

    def _shake_hands(self) -> HostKey:
        transport = self._transport
        transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = _LOGIN_S
        options = transport.get_security_options()
        options.key_types = sorted(
            options.key_types, key=lambda name: _kind(name) not in self._kinds
        )
        # paramiko checks the other ciphers' packets byte by byte, in Python.
        options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)
        try:
            with _within(self._route.connect_timeout_s):
                transport.start_client()
        except IncompatiblePeer as error:
            raise faults.needs_openssh(f"this server ({error})") from error
        key = transport.get_remote_server_key()
        return HostKey(key.get_name(), key.asbytes())

    def _verify(self, key: HostKey) -> bool:
        names = self._route.known_as
        if self._known.trusts(names, key):
            return True
        # A host has keys of several kinds, and behind hashed names we may have asked for another.
        kinds = {known.kind for known in self._known.keys(names)}
        if kinds and key.kind not in kinds and kinds != self._kinds:
            self._kinds = kinds
            return False
        raise self._known.refusal(names, key)

    def _authenticate(self) -> bool:
        if not self._untried:
            raise faults.LoginError(self._route.user, why_no_key(self._route))
        refused = 0
        while self._untried and self._transport.is_active():
            if self._accepts(self._untried[0]):
                self._accepted.add(offered(self._untried[0]))
                return True
            # After MaxAuthTries the server hangs up, perhaps before it has looked at this key.
            if self._transport.is_active() or not refused:
                del self._untried[0]
                refused += 1
        if not self._untried:
            raise faults.LoginError(self._route.user)
        return False

    def _accepts(self, key: PKey) -> bool:
        try:
            with _within(_LOGIN_S):
                self._transport.auth_publickey(self._route.user, key)
        except BROKEN:
            return False
        return self._transport.is_authenticated()


def _kind(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-") else algorithm


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    with gevent.Timeout(seconds, faults.cannot_connect("Connection timed out during login")):
        yield
