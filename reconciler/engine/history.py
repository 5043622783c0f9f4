"""Reading the journal back."""

import gzip
from collections.abc import Iterator

from msgspec.structs import replace

from reconciler.documents.journal import Entry, Stepped, parse_entry
from reconciler.engine.journal import RECORDS, SNAPSHOT
from reconciler.engine.store import JOURNAL, Store
from reconciler.model.errors import FailedError

_BATCH = 25


def entries(store: Store, prefix: str = "", node: str | None = None) -> Iterator[Entry]:
    """The runs whose id starts with `prefix`, newest first, read as they are needed."""
    files = (name for name in store.journal_sizes() if name.startswith(f"{JOURNAL}/{prefix}"))
    names = sorted((name for name in files if name.endswith(RECORDS)), reverse=True)
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        for name, data in zip(batch, store.read(batch), strict=True):
            entry = parse_entry(data or b"", store.where(name))
            if entry and node is None:
                yield entry
            elif entry and node and (part := _about(node, entry)).began.moves:
                yield part


def stored_snapshot(store: Store, run: str) -> bytes:
    name = f"{JOURNAL}/{run}{SNAPSHOT}"
    (data,) = store.read([name])
    if data is None:
        raise FailedError(f"{store.where(name)} is no longer there.")
    return gzip.decompress(data)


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
        ended = replace(ended, outcomes=outcomes)
    return Entry(replace(entry.began, moves=moves), actions, ended)
