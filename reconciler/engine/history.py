"""Reading the journal back."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from reconciler.documents.journal import Entry, Stepped, parse_entry
from reconciler.engine.store import JOURNAL, Store
from reconciler.model.errors import FailedError

RECORDS, SNAPSHOT = ".jsonl", ".snapshot.json.gz"

_BATCH = 25


def entries(
    store: Store,
    prefix: str = "",
    node: str | None = None,
    damaged: list[str] | None = None,
    since: datetime | None = None,
) -> Iterator[Entry]:
    """The runs whose id starts with `prefix`, newest first, read as they are needed.

    Each file on the way that can't be read in full is told in `damaged`.
    """
    names = [name for name in _newest_first(store) if name.startswith(f"{JOURNAL}/{prefix}")]
    damaged = [] if damaged is None else damaged
    for start in range(0, len(names), _BATCH):
        for entry in _read(store, names[start : start + _BATCH], damaged):
            if since and entry.began.time < since:
                return
            part = entry if node is None else _about(node, entry)
            if node is None or part.began.moves or (part.ended and part.ended.stuck):
                yield part


def last_entry(store: Store) -> Entry | None:
    return next(_read(store, _newest_first(store)[:1], []), None)


def stored_snapshot(store: Store, run: str) -> bytes:
    name = f"{JOURNAL}/{run}{SNAPSHOT}"
    (data,) = store.read([name])
    if data is None:
        raise FailedError(f"{store.where(name)} is no longer there.")
    with suppress(EOFError, gzip.BadGzipFile, zlib.error):
        if data:
            return gzip.decompress(data)
    raise FailedError(
        f"{store.where(name)} is cut short or damaged. "
        f"`reconcile history --run {run}` shows the rest of that run."
    )


def _newest_first(store: Store) -> list[str]:
    return [name for name in store.journal_sizes() if name.endswith(RECORDS)][::-1]


def _read(store: Store, names: Sequence[str], damaged: list[str]) -> Iterator[Entry]:
    try:
        contents = store.read(names)
    except FailedError as error:
        # Raises if the fault is the host's, and not one file's.
        store.journal_sizes()
        if len(names) == 1:
            damaged.append(f"{store.where(names[0])} can't be read. {error}")
            return
        for name in names:
            yield from _read(store, [name], damaged)
        return
    for name, data in zip(names, contents, strict=True):
        if data is not None and (entry := parse_entry(data, store.where(name), damaged)):
            yield entry


def _about(node: str, entry: Entry) -> Entry:
    """A step's commands follow it, and may have run on a controller and not on the node."""
    moves = [replace(move, nodes=[node]) for move in entry.began.moves if node in move.nodes]
    actions, involved = [], False
    for action in entry.actions:
        involved = node in action.nodes if isinstance(action, Stepped) else involved
        if involved:
            actions.append(action)
    ended = entry.ended
    if ended:
        outcomes = [replace(each, nodes=[node]) for each in ended.outcomes if node in each.nodes]
        stuck = [each for each in ended.stuck if each.subject == node]
        ended = replace(ended, outcomes=outcomes, stuck=stuck)
    return Entry(replace(entry.began, moves=moves), actions, ended)
