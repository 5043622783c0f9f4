"""Replays of edited policies, a process to a core."""

import gc
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from math import inf
from multiprocessing import active_children, get_context, parent_process
from threading import Thread
from typing import NamedTuple

from reconciler.model.errors import ReconcileError
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.tuning import Outcome
from reconciler.simulation.beginning import Members
from reconciler.simulation.bench import Bench
from reconciler.simulation.controller import Timing
from reconciler.simulation.replay import OutdoneError
from reconciler.simulation.workload import Arrival

Reader = Callable[[str], tuple[Policy, Fleet]]
"""From a policy's text. It is sent to other processes."""

SEEN, UNSEEN = 0, 1


@frozen
class Study:
    read: Reader
    parts: tuple[Sequence[Arrival], Sequence[Arrival]]
    timing: Timing
    members: Members | None


class Trial(NamedTuple):
    text: str
    part: int = SEEN
    most_wait_s: float = inf


class Trials:
    def __init__(self, pool: ProcessPoolExecutor, on_done: Callable[[], None]) -> None:
        self._pool = pool
        self._on_done = on_done

    def run(self, trials: Sequence[Trial], until: float = inf) -> list[Outcome | Exception | None]:
        """None for one that had not ended by `until`, in seconds since the epoch."""
        futures: list[Future[Outcome | Exception | None]] = [
            self._pool.submit(_replay, trial, until) for trial in trials
        ]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, return_when="FIRST_COMPLETED")
            for _ in done:
                self._on_done()
        return [future.result() for future in futures]


@contextmanager
def open_trials(study: Study, processes: int, on_done: Callable[[], None]) -> Iterator[Trials]:
    # A fork would share the pipes to any plugin, and the lock of the progress bar's thread.
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _begin, (study,))
    try:
        yield Trials(pool, on_done)
    except BaseException:
        # Or the exit would wait for replays that nobody wants.
        for worker in active_children():
            worker.terminate()
        pool.shutdown(cancel_futures=True)
        raise
    pool.shutdown()


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_study: Study


def _begin(study: Study) -> None:
    global _study
    _study = study
    gc.freeze()
    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _replay(trial: Trial, until: float) -> Outcome | Exception | None:
    def check_time(*_: object) -> None:
        if time.time() > until:
            raise TimeoutError

    try:
        check_time()
        policy, fleet = _study.read(trial.text)
        bench = Bench(policy, fleet, _study.parts[trial.part], check_time, _study.members)
        history = bench.under("", policy, fleet, _study.timing, trial.most_wait_s)
    except TimeoutError:
        return None
    except (OutdoneError, ReconcileError) as error:
        return error
    result = bench.score(history, policy, fleet)
    return Outcome(result.scores, result.groups, result.traffic.moves, history.wait_s)
