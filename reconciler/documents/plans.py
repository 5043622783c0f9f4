"""The plan document: what `--format json` prints, and with two digests what `--out` saves."""

from pathlib import Path
from typing import Any

from reconciler.documents.faults import Fault
from reconciler.documents.json_file import FILE_LIMIT_MIB, Lookalike, parse_json
from reconciler.documents.layout import encode, layout, to_document, to_model
from reconciler.documents.review import repeats
from reconciler.documents.text import read_bytes
from reconciler.model.frozen import frozen
from reconciler.model.plan import Plan
from reconciler.model.run import Run

_SNAPSHOT = Lookalike(
    {"time", "nodes"}, "this is a snapshot, not a saved plan. Plan from it with --snapshot."
)


@frozen
class SavedPlan:
    plan: Plan
    policy_digest: str
    inventory_digest: str


def dump_run(run: Run) -> bytes:
    return encode(_document(run))


def dump_plan(saved: SavedPlan) -> bytes:
    document = _document(Run(saved.plan))
    document.policy_digest, document.inventory_digest = saved.policy_digest, saved.inventory_digest
    return encode(document)


def load_plan(path: Path) -> SavedPlan:
    data = read_bytes(path, FILE_LIMIT_MIB)
    document = parse_json(data, str(path), layout(Plan), _review, _SNAPSHOT)
    return SavedPlan(to_model(document, Plan), document.policy_digest, document.inventory_digest)


def _document(run: Run) -> Any:
    document = to_document(run.plan)
    document.status, document.applied, document.errors = run.status, run.applied, run.errors
    for move in (*document.moves, *document.repairs):
        move.outcome = run.outcomes.get(move.node)
    return document


def _review(plan: Any) -> list[Fault]:
    if plan.policy_digest is None or plan.inventory_digest is None:
        return [((), "this is a report, not a saved plan. Save one with --dry-run --out FILE.")]
    return repeats((move.node for move in plan.moves), ("moves",), "node")
