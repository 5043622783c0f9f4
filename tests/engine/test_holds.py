"""Holds and fences that only the state can explain, through the real command."""

import json
import shutil

import pytest

from tests.support.services import static_policy

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")

HOOKS = {
    "check": "test -e F.member",
    "add": "touch F.member",
    "remove": "rm F.member",
    "drain": "touch F.paused",
    "undrain": "rm -f F.paused",
    "busy": "test -e F.job",
    "drained": "test -e F.paused",
}


class Worker:
    """The node n1, at work in x, which may also join y. Each fact is a file, such as `x.member`."""

    def __init__(self, site):
        self.site, self.folder, self.state = site, site.folder / "facts", site.folder / "state"
        self.folder.mkdir()
        site.inventory("head\n[compute]\nn1\n[all:vars]\nansible_connection=local")
        self.set("x.member")

    def declare(self, home, demand=None, **hooks):
        groups = {
            name: {k: v.replace("F.", f"{self.folder}/{name}.") for k, v in (HOOKS | hooks).items()}
            | {"driver": "command"}
            for name in "xy"
        }
        groups["x"] |= {"demand": demand} if demand else {}
        state = {"host": "head", "path": str(self.state)}
        self.site.policy(static_policy(groups, {home: "rest"}, state=state))
        return self.site

    def set(self, *facts):
        for fact in facts:
            (self.folder / fact).touch()

    def unset(self, fact):
        (self.folder / fact).unlink()

    def facts(self):
        return {path.name for path in self.folder.iterdir()}


@pytest.fixture
def worker(site):
    return Worker(site)


def test_a_member_that_vanishes_is_neither_restarted_nor_handed_on_until_it_is_added(worker):
    worker.declare("x").apply()
    worker.unset("x.member")
    for home in "xy":
        (held,) = worker.declare(home).apply()["held"]
        assert "it has left x" in held["reason"] and not worker.facts()
    worker.site.run("node", "add", "n1", "--yes")
    assert worker.facts() == {"x.member"}


def test_a_member_that_comes_back_by_itself_is_no_longer_held(worker):
    worker.declare("x").apply()
    worker.unset("x.member")
    assert worker.site.apply()["held"]
    worker.set("x.member")
    assert not worker.site.apply()["held"]


@pytest.mark.parametrize("drained", [HOOKS["drained"], "none"])
def test_a_worker_that_we_paused_is_stuck_and_named_once_the_state_is_lost(worker, drained):
    worker.set("x.job")
    assert worker.declare("y", drained=drained).apply()["status"] == "waiting"
    (worker.state / "state.json").unlink()
    site = worker.declare("x", drained=drained)
    for _ in range(2):
        assert "n1" in [each["subject"] for each in site.json("--check", code=4)["stuck"]]
        site.apply()
    site.run("node", "add", "n1", "--yes")
    assert worker.facts() == {"x.member", "x.job"}
    site.run("--check")


def test_a_node_that_its_queue_lists_as_running_work_is_not_stopped(worker):
    queue = worker.site.write("queue.json", '[{"id": 7, "state": "running", "runs_on": ["n1"]}]')
    (move,) = worker.declare("y", demand={"file": "queue.json"}).apply()["moves"]
    assert move["outcome"]["state"] == "waiting" and "job 7" in move["outcome"]["detail"]
    queue.write_text("[]")
    assert worker.site.apply()["status"] == "converged"


def test_a_time_with_no_zone_in_the_state_is_named(worker):
    worker.declare("y").apply()
    file = worker.state / "state.json"
    file.write_text(file.read_text().replace('Z"', '"'))
    (problem,) = worker.site.plan(code=1)["problems"]
    assert "state.json" in problem["message"] and "timezone" in problem["message"]


def test_times_that_a_fast_clock_stored_are_taken_as_now(worker):
    worker.declare("y").apply()
    file = worker.state / "state.json"
    state = json.loads(file.read_text())
    state["nodes"]["n1"]["since"] = "2999-01-01T00:00:00Z"
    file.write_text(json.dumps(state))
    snapshot = json.loads(worker.site.run("snapshot").stdout)
    assert snapshot["nodes"][0]["since"] < "2999"
