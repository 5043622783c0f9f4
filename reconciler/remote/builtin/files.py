"""Files that are costly to load, and that may be renewed during a long watch."""

import os
from collections.abc import Hashable, Iterable


def versions(paths: Iterable[str]) -> Hashable:
    """A cache key that changes when one of the files does."""
    return tuple(map(_version, paths))


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
