"""Telling which hosts are asleep, without waiting for them.

A sleeping host drops packets, so a login takes its whole timeout to fail. But the kernel of one
that is awake accepts a connection in milliseconds, however busy it is. So a host that is often off
gets a knock first, which goes on in the background when its commands have been given up.
"""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from reconciler.remote.faults import ConnectError, FaultError, is_silence
from reconciler.remote.link import Knock, Link

ASLEEP = "asleep or off"

_KNOCK_S = 5
_PATIENCE_S = 0.5
"""How long the silent are waited for, after the last of the others has answered."""
_TICK_S = 0.025


class Presence:
    def __init__(self) -> None:
        self.hosts: Collection[str] = ()
        """Those that are often off."""
        self.slow: set[str] = set()
        """They have answered too late, and are waited for until one knock is quick or fails."""
        self._knocks: dict[str, Knock] = {}
        self._heard: set[str] = set()

    def begin_run(self, slow: Collection[str]) -> None:
        """A run judges a host by its first answer, since later ones need no new connection."""
        self.slow.update(slow)
        self._heard.clear()

    def call(self, links: Mapping[str, Link], *, patient: bool) -> "RollCall":
        """Knock at each host, unless an earlier knock is still going on."""
        earlier = self._knocks.copy()
        fresh = {name: Knock(_KNOCK_S) for name in links if name not in earlier}
        knocks = {name: fresh.get(name) or earlier[name] for name in links}
        call = RollCall(knocks, set(links) if patient else self.slow.intersection(links))
        self._knocks.update(fresh)
        for name, knock in fresh.items():
            arguments = (name, links[name], knock)
            threading.Thread(target=self._knock, args=arguments, daemon=True).start()
        if fresh:
            call.start(fresh.values())
        return call

    def linger(self) -> None:
        """Hear out the knocks that are going on, to learn which hosts are merely slow."""
        for knock in list(self._knocks.values()):
            knock.over.wait()

    def _knock(self, name: str, link: Link, knock: Knock) -> None:
        began = time.monotonic()

        def answered() -> None:
            if knock.missed:
                self.slow.add(name)
            elif name not in self._heard and time.monotonic() - began <= _PATIENCE_S:
                self.slow.discard(name)
            self._heard.add(name)
            knock.over.set()

        try:
            link.knock(knock, answered)
        except FaultError as error:
            if not knock.over.is_set():
                self.slow.discard(name)
                knock.error = _asleep(error) if isinstance(error, ConnectError) else error
        finally:
            del self._knocks[name]
            knock.over.set()


class RollCall:
    """The knocks for one batch of commands."""

    def __init__(self, knocks: Mapping[str, Knock], awaited: Collection[str]) -> None:
        self._knocks = knocks
        self._awaited = awaited
        self._is_open = False
        self._working = 0

    def start(self, fresh: Collection[Knock]) -> None:
        self._is_open = True
        threading.Thread(target=self._close_when_quiet, args=[fresh], daemon=True).start()

    @contextmanager
    def visit(self, name: str) -> Iterator[FaultError | None]:
        """Gives what keeps the host's commands from being sent, if anything does."""
        knock = self._knocks.get(name)
        # While other hosts are at work, waiting costs nothing.
        while knock and not knock.over.is_set():
            if not (self._is_open or self._working or name in self._awaited):
                knock.missed = True
                yield FaultError("asleep", ASLEEP)
                return
            knock.over.wait(_TICK_S)
        self._working += 1
        try:
            yield knock.error if knock else None
        finally:
            self._working -= 1

    def _close_when_quiet(self, knocks: Collection[Knock]) -> None:
        """In ticks, so that time for which we were busy counts against no host."""
        silent, ticks = list(knocks), 0
        while silent and ticks * _TICK_S < _PATIENCE_S:
            time.sleep(_TICK_S)
            still = [knock for knock in silent if not knock.over.is_set()]
            # Behind a proxy, only the others show how long an answer takes.
            has_begun = len(still) < len(knocks) or all(knock.sent for knock in still)
            ticks = ticks + 1 if has_begun and len(still) == len(silent) else 0
            silent = still
        self._is_open = False


def _asleep(error: ConnectError) -> FaultError:
    return FaultError("asleep", ASLEEP if is_silence(error.why) else f"{ASLEEP} ({error.why})")
