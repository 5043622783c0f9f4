"""Giving each pool that names a plugin its way to decide."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from reconciler.model.algorithm import Algorithm, Counts, PoolView
from reconciler.model.errors import InputError, Mistake
from reconciler.model.policy import Policy, Pool
from reconciler.model.specs import PluginRef
from reconciler.plugins.algorithm_guest import AlgorithmGuest
from reconciler.plugins.worker import Worker


def bind_algorithms(policy: Policy) -> Policy:
    """Load the plugins and check their options, or raise InputError with every mistake."""
    binder = _Binder()
    bound = replace(
        policy,
        pools=binder.bind(policy.pools),
        schedules=tuple(replace(one, pools=binder.bind(one.pools)) for one in policy.schedules),
    )
    if binder.mistakes:
        raise InputError(*dict.fromkeys(binder.mistakes))
    return bound


class _Binder:
    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []
        self._workers: dict[object, Worker] = {}

    def bind(self, pools: Mapping[str, Pool]) -> dict[str, Pool]:
        return {
            name: replace(pool, decide=self._algorithm(pool.plugin)) if pool.plugin else pool
            for name, pool in pools.items()
        }

    def _algorithm(self, reference: PluginRef) -> Algorithm | None:
        key = (reference.path or reference.name, reference.timeout_s)
        try:
            if key not in self._workers:
                self._workers[key] = Worker(reference, AlgorithmGuest)
            worker = self._workers[key]
            return partial(_decide, worker, worker.options(reference))
        except InputError as error:
            self.mistakes += error.mistakes
            return None


def _decide(worker: Worker, options: Mapping[str, object], pool: PoolView) -> Counts:
    counts: Counts = worker.call("decide", pool, options)
    return counts
