"""Reading a system on the first of its hosts that answers."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from reconciler.model.errors import FailedError
from reconciler.remote.commands import Command, Result, Runner

T = TypeVar("T")


class Failover:
    def __init__(self, hosts: Sequence[str], runner: Runner) -> None:
        self.runner = runner
        self.host = hosts[0]
        """The last that answered, which is where further commands go."""
        self._hosts = hosts

    def _ask(
        self,
        what: str,
        command: Callable[[], Command],
        parse: Callable[[Result], T],
        fetched: Result | None,
    ) -> T:
        """`parse` raises FailedError, as this does if no host will do. `fetched` saves a trip."""
        complaints = {}
        for host in dict.fromkeys((self.host, *self._hosts)):
            self.host = host
            if fetched is None or fetched.command.host != host:
                [fetched] = self.runner.run([command()])
            try:
                return parse(fetched)
            except FailedError as error:
                complaints[host] = error
        self.host = self._hosts[0]
        causes = "; ".join(f"on {host}, {cause}" for host, cause in complaints.items())
        raise FailedError(f"can't list {what}: {causes}")
