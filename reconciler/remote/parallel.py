"""Doing the same thing for many hosts at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def for_each(items: Iterable[T], work: Callable[[T], object], at_once: int) -> None:
    """Not a ThreadPoolExecutor, which keeps the process alive after Ctrl-C until all work ends."""
    waiting = deque(items)
    errors: list[Exception] = []

    def worker() -> None:
        while not errors:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                work(item)
            except Exception as error:
                errors.append(error)

    threads = [
        threading.Thread(target=worker, daemon=True) for _ in range(min(at_once, len(waiting)))
    ]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        waiting.clear()
    if errors:
        raise errors[0]
