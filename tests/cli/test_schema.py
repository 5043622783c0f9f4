import json

import pytest
import yaml
from jsonschema import ValidationError, validate

from tests.support.site import ROOT


def schema(site, *name):
    return json.loads(site.run("schema", *name).stdout)


def test_an_editor_accepts_the_example_policies_and_refuses_an_unknown_key(site):
    rules = schema(site)
    for path in sorted(ROOT.glob("policies/*.yaml")):
        policy = yaml.safe_load(path.read_text())
        validate(policy, rules)
    with pytest.raises(ValidationError, match="gaurds"):
        validate(policy | {"gaurds": {}}, rules)


def test_what_the_command_writes_follows_its_schemas(site):
    site.inventory((ROOT / "inventories/demo.ini").read_text())
    site.policy((ROOT / "policies/demo.yaml").read_text())
    snapshot, plans = site.json("snapshot"), schema(site, "plan")
    validate(snapshot, schema(site, "snapshot"))
    validate(snapshot["jobs"], schema(site, "demand"))
    validate(site.plan("--out", "plan.json"), plans)
    validate(json.loads((site.folder / "plan.json").read_text()), plans)
    applied = site.apply("--plan", "plan.json")
    validate(applied, plans)
    assert applied["moves"][0]["outcome"]
    (state,) = site.folder.rglob("state.json")
    validate(json.loads(state.read_text()), schema(site, "state"))
    (journal,) = site.folder.rglob("journal/*.jsonl")
    records = schema(site, "journal")
    for line in journal.read_text().splitlines():
        validate(json.loads(line), records)


def test_the_demand_schema_refuses_a_negative_count(site):
    with pytest.raises(ValidationError, match="-1"):
        validate([{"id": 1, "count": -1}], schema(site, "demand"))
