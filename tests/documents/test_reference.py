import pytest

from reconciler.documents.demand import parse_jobs
from reconciler.documents.layout import layout
from reconciler.documents.snapshot import parse_snapshot
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import Job, NodeState, Snapshot
from tests.support.manual import documented_keys, examples

MODELS = {"Snapshot": Snapshot, "Nodes": NodeState, "Jobs": Job, "Plan": Plan, "Moves": Move}


@pytest.mark.parametrize("heading", MODELS)
def test_each_table_has_exactly_its_documents_keys(heading):
    keys = layout(MODELS[heading]).__struct_encode_fields__
    assert documented_keys("documents.md")[heading].keys() == set(keys)


def test_the_examples_load_and_the_csv_says_what_the_json_does():
    snapshot, listed = (text.encode() for text in examples("documents.md", "json"))
    (table,) = examples("documents.md", "csv")
    assert len(parse_snapshot(snapshot, "example").nodes) == 2
    assert parse_jobs(listed, "json", "render") == parse_jobs(table.encode(), "csv", "render")
