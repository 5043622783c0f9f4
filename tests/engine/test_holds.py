"""Holds and fences that only the state can explain, through the real command."""

import json
import shutil

import pytest

from tests.support.workers import Workers

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")


@pytest.fixture
def workers(site):
    workers = Workers(site)
    workers.set("x.member")
    return workers


def test_a_member_that_comes_back_by_itself_is_no_longer_held(workers):
    workers.apply("x")
    (workers.folder / "x.member").unlink()
    assert workers.apply("x")["held"]
    workers.set("x.member")
    assert not workers.apply("x")["held"]


@pytest.mark.parametrize("drained", ["test -e F.paused", "none"])
def test_a_worker_that_we_paused_is_stuck_and_named_once_the_state_is_lost(site, workers, drained):
    workers.set("x.job")
    assert workers.apply("y", drained=drained)["status"] == "waiting"
    (site.folder / "state/state.json").unlink()
    workers.declare("x", drained=drained)
    for _ in range(2):
        assert "n1" in [each["subject"] for each in site.json("--check", code=4)["stuck"]]
        site.apply()
    site.run("node", "add", "n1", "--yes")
    assert workers.facts() == {"x.member", "x.job"}
    site.run("--check")


def test_a_time_with_no_zone_in_the_state_is_named(site, workers):
    workers.apply("y")
    file = site.folder / "state/state.json"
    file.write_text(file.read_text().replace('Z"', '"'))
    (problem,) = site.plan(code=1)["problems"]
    assert "state.json" in problem["message"] and "timezone" in problem["message"]
    assert len(site.json("history")["runs"]) == 1


def test_times_that_a_fast_clock_stored_are_taken_as_now(site, workers):
    workers.apply("y")
    file = site.folder / "state/state.json"
    state = json.loads(file.read_text())
    state["nodes"]["n1"]["since"] = "2999-01-01T00:00:00Z"
    file.write_text(json.dumps(state))
    snapshot = json.loads(site.run("snapshot").stdout)
    assert snapshot["nodes"][0]["since"] < "2999"
    # Unless it is stored, each run would start the node's `min_stay` again.
    assert not site.apply()["moves"]
    assert json.loads(file.read_text())["nodes"]["n1"]["since"] < "2999"
