"""The JSON Schema of each document, made from the types that read it."""

from typing import Any

import msgspec

from reconciler.documents.demand import demand_layouts
from reconciler.documents.journal import Record
from reconciler.documents.layout import layout
from reconciler.documents.state import State
from reconciler.model.plan import Plan
from reconciler.model.snapshot import Snapshot


def document_schema(name: str) -> dict[str, Any]:
    job, versioned = demand_layouts("the source's group")
    listed: Any = list
    types = {
        "snapshot": layout(Snapshot),
        "demand": listed[job] | versioned,
        "plan": layout(Plan),
        "state": State,
        "journal": Record,
    }
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"reconcile {name}",
    }
    return heading | msgspec.json.schema(types[name])
