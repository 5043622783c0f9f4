"""A patch as the kubectl commands that a person would type, for `history`."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from reconciler.drivers.kubernetes import fence

_VERBS = {"labels": "label", "annotations": "annotate"}


def typed(names: Sequence[str], operations: str) -> tuple[str, ...]:
    changes = (each for each in msgspec.json.decode(operations) if each["op"] != "test")
    return tuple(line for change in changes for line in _typed(change, " ".join(names)))


def _typed(change: dict[str, Any], nodes: str) -> Iterator[str]:
    _, _, field, *key = change["path"].split("/")
    value = change.get("value")
    if field == "unschedulable":
        yield f"kubectl uncordon {nodes}"
    elif field == "taints":
        taint = value[0] if isinstance(value, list) else value
        words = f"={taint['value']}:{taint['effect']} --overwrite" if taint else "-"
        yield f"kubectl taint nodes {nodes} {fence.KEY}{words}"
    else:
        for name, text in (
            {key[0].replace("~1", "/"): value} if key else dict(value or {})
        ).items():
            words = "-" if text is None else f"={text} --overwrite"
            yield f"kubectl {_VERBS[field]} nodes {nodes} {name}{words}"
