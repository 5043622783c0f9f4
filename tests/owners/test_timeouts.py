"""`drain_timeout` and `recall`, through the engine on the simulated cluster."""

import pytest

from reconciler.engine.manual import ByHand
from tests.support.engine import GROUPS, Rig

DEMAND = {"main": {"share": "100%", "algorithm": "deadline"}}


def having(**changes):
    return {name: group | changes.get(name, {}) for name, group in GROUPS.items()}


def states(rig):
    return [job.state for job in rig.world.world.jobs()]


@pytest.mark.parametrize(("source", "destination"), [("a", "render"), ("render", "a")])
def test_work_that_outlasts_the_timeout_is_stopped_and_no_sooner(source, destination):
    rig = Rig(source, split={destination: 1}, groups=having(**{source: {"drain_timeout": "1h"}}))
    rig.fill(source, 9e5)
    rig.apply()
    rig.world.advance(3599)
    rig.apply()
    assert states(rig) == ["running"]
    rig.world.advance(1)
    assert rig.apply().status == "converged"
    assert (states(rig), rig.counts(), rig.harm) == (["pending"], {destination: 1}, [])


def test_a_run_that_waits_stops_the_work_in_time():
    rig = Rig("a", groups=having(a={"drain_timeout": "10m"}))
    rig.fill("a", 9e5)
    began = rig.world.time
    rig.apply(wait_s=9000, decide=ByHand(("n1",), None, removal="repairs"))
    assert states(rig) == ["pending"]
    assert 600 <= (rig.world.time - began).total_seconds() <= 620


def test_a_drain_that_was_called_off_starts_its_timeout_afresh():
    groups = having(a={"drain_timeout": "1h"})
    rig = Rig("a", groups=groups)
    rig.fill("a", 9e5)
    for split in ({"render": 1}, {"a": 1}, {"render": 1}):
        rig.edit(split, groups=groups)
        rig.apply()
        rig.world.advance(3000)
    rig.apply()
    assert states(rig) == ["running"]


def test_a_move_that_needs_no_drain_stops_nothing():
    rig = Rig("a", split={"b": 1}, groups=having(a={"drain_timeout": 0}))
    rig.fill("a", 9e5)
    rig.apply()
    assert (states(rig), rig.counts()) == (["running"], {"b": 1})


def test_no_work_is_stopped_on_a_node_that_a_colleague_holds():
    rig = Rig("a", split={"render": 1}, groups=having(a={"drain_timeout": "1m"}))
    rig.fill("a", 9e5)
    rig.apply()
    rig.world.hold("n1", "bad DIMM")
    rig.world.advance(9000)
    rig.apply()
    assert states(rig) == ["running"]


def test_work_that_cant_be_stopped_keeps_the_fence_up_and_is_stuck():
    rig = Rig("a", split={"render": 1}, groups=having(a={"drain_timeout": "1m"}))
    rig.fill("a", 9e5)
    rig.world.faults.failing.add(("stop", "n1"))
    rig.apply()
    rig.world.advance(9000)
    run = rig.apply(wait_s=30)
    assert "its work can't be stopped: simulated failure" in run.outcomes["n1"].detail
    assert not run.plan.stuck, "it has only just been told to stop, however late this run came"
    rig.world.advance(600)
    assert [one.subject for one in rig.apply().plan.stuck] == ["n1"]
    assert rig.nodes()["n1"].state == "draining"


def test_a_loan_waits_for_after_is_recalled_in_time_and_ends_at_home():
    owner = {"owns": "fleet", "loans": {"max": "50%", "recall": "30m"}}
    rig = Rig("a", "a", "a", "a", groups=having(a=owner), pools=DEMAND)
    rig.fill("render", 7200, count=3)
    rig.apply()
    assert rig.counts() == {"a": 4}
    rig.world.advance(300)
    rig.apply()
    assert rig.counts() == {"a": 2, "render": 2}
    rig.fill("a", 9000, count=4)
    rig.apply()
    rig.world.advance(1800)
    rig.apply()
    assert rig.counts() == {"a": 4}
    for _ in range(20):
        rig.world.advance(1800)
        rig.apply()
    assert (states(rig), rig.counts(), rig.harm) == ([], {"a": 4}, [])


def test_the_outcome_says_that_work_was_stopped():
    rig = Rig("a", split={"render": 1}, groups=having(a={"drain_timeout": "1m"}))
    rig.fill("a", 9e5)
    rig.apply()
    rig.world.advance(60)
    assert rig.apply().outcomes["n1"].detail.startswith("its time was up")
