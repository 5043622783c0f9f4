"""How many logins may be under way at once."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

_PER_SERVER = 8
"""By default sshd starts to drop connections when ten have yet to log in (MaxStartups)."""
_IN_ALL = 128
"""More would only share our processor until all of them time out."""

RETRIES = 4
"""For a handshake that the server dropped, since other clients count toward its limit too."""
RETRY_PAUSE_S = (0.1, 0.5)
"""The least and the most."""


class Handshakes:
    def __init__(self) -> None:
        self._all = threading.Semaphore(_IN_ALL)
        self._servers: dict[Hashable, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(_PER_SERVER)
        )

    @contextmanager
    def turn(self, address: str, port: int | None, proxy: str | None = None) -> Iterator[None]:
        """A `proxy` may log in to one bastion for each host, so all behind it count as one."""
        machine = "localhost" if address.startswith("127.") else address
        with self._servers[proxy or (machine, port)], self._all:
            yield
