import json
from pathlib import Path

from hypothesis import given

from reconciler.documents.plans import dump_plan, dump_run, load_plan
from reconciler.documents.snapshot import load_snapshot
from reconciler.model.errors import InputError
from reconciler.model.run import Run
from tests.support.fuzz import changed_values
from tests.support.policies import mistake

STORED = Path(__file__).with_name("version1") / "plan.json"


def test_a_version_1_plan_is_read_and_written_without_loss(site):
    saved = load_plan(STORED)
    (move,) = saved.plan.moves
    assert (move.source, move.destination, move.lease.user) == ("batch", "render", "u2")
    assert (saved.policy_digest, saved.plan.sidelined[0].name) == ("abc", "n4")
    assert load_plan(site.write("again.json", dump_plan(saved))) == saved


def test_a_printed_report_is_not_taken_for_a_saved_plan(site):
    printed = site.write("printed.json", dump_run(Run(load_plan(STORED).plan)))
    assert "--dry-run --out" in mistake(load_plan, printed)


def test_a_plan_and_a_snapshot_are_each_named_when_passed_for_the_other():
    assert "this is a plan, not a snapshot" in mistake(load_snapshot, STORED)
    assert "with --snapshot" in mistake(load_plan, STORED.with_name("snapshot.json"))


def test_a_plan_that_moves_a_node_twice_is_refused(site):
    document = json.loads(STORED.read_text())
    document["moves"] *= 2
    assert "listed twice" in mistake(load_plan, site.write("twice.json", json.dumps(document)))


@given(document=changed_values(json.loads(STORED.read_text()), ["from", "to", "outcome"]))
def test_a_damaged_plan_is_refused_or_can_be_written_again(site, document):
    try:
        saved = load_plan(site.write("damaged.json", json.dumps(document)))
    except InputError:
        return
    assert load_plan(site.write("again.json", dump_plan(saved))) == saved
