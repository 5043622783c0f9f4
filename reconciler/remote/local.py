"""The transport for `ansible_connection=local`: commands run on this machine."""

from collections.abc import Callable

from reconciler.remote.link import Host, Knock, Link, Pipe
from reconciler.remote.process import ProcessPipe


class Local:
    """With nothing to connect, it is its own link to every host."""

    lasting = False

    def link(self, host: Host) -> Link:
        return self

    def connect(self) -> None:
        pass

    def knock(self, knock: Knock, answered: Callable[[], None]) -> None:
        answered()

    def start(self, line: str) -> Pipe:
        return ProcessPipe(["/bin/sh", "-c", line])

    def close(self) -> None:
        pass
