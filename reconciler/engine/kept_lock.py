"""The lock, kept from one run of a loop to the next while a step is running.

A step ends with the lock, or another runner could put its node in service under it. Keeping the
lock lets the loop go on planning for the rest of the fleet during a long playbook or a reboot.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from reconciler.engine.cluster import Cluster
from reconciler.engine.store import Lock


class KeptLock:
    def __init__(self) -> None:
        self._stack = ExitStack()
        self._kept: tuple[Cluster, Lock] | None = None

    @property
    def is_kept(self) -> bool:
        return self._kept is not None

    @property
    def has_news(self) -> bool:
        """Whether a step has ended since the last run."""
        steps = self._kept[0].steps if self._kept else None
        return bool(steps and steps.has_news)

    def rejoin(self, cluster: Cluster) -> Cluster:
        """A new run's cluster, with the store and the steps of the run that took the lock."""
        if self._kept and not self._kept[1].held():
            self.close()
        if not self._kept:
            return cluster
        first = self._kept[0]
        return replace(cluster, store=first.store, clock=first.clock, steps=first.steps)

    @contextmanager
    def hold(
        self, cluster: Cluster, taking: AbstractContextManager[Lock], *, keep: bool
    ) -> Iterator[Lock]:
        if not self._kept:
            self._kept = cluster, self._stack.enter_context(taking)
            if cluster.steps:
                self._stack.callback(cluster.steps.close)
        try:
            yield self._kept[1]
        finally:
            if not (keep and cluster.steps and cluster.steps.running):
                self.close()

    def close(self) -> None:
        self._kept = None
        self._stack.close()
