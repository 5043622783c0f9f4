"""What a plugin says of itself."""

from collections.abc import Mapping
from typing import Any

from reconciler.model.frozen import frozen

Schema = Mapping[str, Any]

NO_OPTIONS: Schema = {"type": "object", "additionalProperties": False}


@frozen
class Description:
    interface: str
    """`native`, `Deadline Balancer` or `resource control`."""
    summary: str
    schema: Schema
    """JSON Schema of its options."""
    shows_drains: bool = True
    hosts_spares: bool = False
    stops_work: bool = False
    runs_several: bool = False
    """One instance runs all the groups that name it."""


def properties(schema: Schema) -> dict[str, Schema]:
    """JSON Schema also allows `true` for a property that takes anything."""
    listed = schema.get("properties", {}).items()
    return {name: rule if isinstance(rule, Mapping) else {} for name, rule in listed}
