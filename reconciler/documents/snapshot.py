"""The snapshot document."""

from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reconciler.documents.faults import Fault, shown
from reconciler.documents.json_file import FILE_LIMIT_MIB, Lookalike, parse_json
from reconciler.documents.layout import (
    encode,
    layout,
    thrifty_snapshot,
    to_document,
    to_jobs,
    to_model,
)
from reconciler.documents.review import far_times, repeats, review_jobs
from reconciler.documents.text import MIB, read_bytes
from reconciler.model.errors import did_you_mean
from reconciler.model.snapshot import Snapshot

_LARGE = 64 * MIB
_PLAN = Lookalike(
    {"groups", "moves"},
    "this is a plan, not a snapshot. Apply it with --plan, or save a `reconcile snapshot`.",
)


def load_snapshot(path: Path, groups: Collection[str] = (), fleet: Container[str] = ()) -> Snapshot:
    return parse_snapshot(read_bytes(path, FILE_LIMIT_MIB), str(path), groups, fleet)


def parse_snapshot(
    data: bytes, source: str, groups: Collection[str] = (), fleet: Container[str] = ()
) -> Snapshot:
    """The nodes of `fleet` may only be in `groups`."""

    def review(document: Any) -> list[Fault]:
        return [*_review(document), *_strange_groups(document.nodes, groups, fleet)]

    form = thrifty_snapshot() if len(data) > _LARGE else layout(Snapshot)
    document = parse_json(data, source, form, review, _PLAN)
    del data
    jobs, document.jobs = list(document.jobs), ()
    snapshot: Snapshot = to_model(document, Snapshot)
    del document
    return replace(snapshot, jobs=tuple(to_jobs(jobs)))


def dump_snapshot(snapshot: Snapshot) -> bytes:
    return encode(to_document(snapshot))


def _review(snapshot: Any) -> list[Fault]:
    return [
        *((("time",), fault) for _, fault in far_times([snapshot], (), "time")),
        *repeats([node.name for node in snapshot.nodes], ("nodes",), "node"),
        *far_times(snapshot.nodes, ("nodes",), "since", "idle_since", "absent_since"),
        *review_jobs(snapshot.jobs, ("jobs",)),
        *repeats([reading.group for reading in snapshot.scales], ("scales",), "group"),
    ]


def _strange_groups(
    nodes: Sequence[Any], groups: Collection[str], fleet: Container[str]
) -> Iterator[Fault]:
    """Each where it is first named."""
    known = {None, *groups}
    for index, node in enumerate(nodes):
        if (node.group in known and node.to in known and not node.also_in) or (
            node.name not in fleet
        ):
            continue
        named = [("group", node.group), ("to", node.to), *(("also_in", g) for g in node.also_in)]
        for key, group in named:
            if group not in known:
                known.add(group)
                hint = did_you_mean(group, groups) or " Empty a group before you drop it."
                yield ("nodes", index, key), f"the policy has no group {shown(group)}.{hint}"
