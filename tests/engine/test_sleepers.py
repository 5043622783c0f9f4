"""Desks on the simulated cluster."""

import pytest

from tests.support.engine import GROUPS, Rig

DESKS = GROUPS | {"render": GROUPS["render"] | {"intermittent": True}}


def test_a_desk_that_falls_asleep_during_its_drain_fails_no_run_and_leaves_on_waking():
    rig = Rig("render", "render", split={"render": 0}, groups=DESKS)
    rig.fill("render", 600, count=2)

    def sleep_once_drained():
        if rig.steps:
            rig.world.set_reachable("n1", False)
        return False

    run = rig.apply(wait_s=3600, stopping=sleep_once_drained)
    assert {node: each.state for node, each in run.outcomes.items()} == {
        "n1": "yielded",
        "n2": "done",
    }
    assert rig.apply().status == "converged" and rig.nodes()["n1"].asleep
    rig.world.set_reachable("n1", True)
    assert rig.apply().status == "converged" and not rig.world.members("render") and not rig.harm


def test_draining_desks_take_none_of_the_servers_in_flight():
    guards = {"in_flight": 1}
    rig = Rig(
        "render", "render", "a", split={"encode": 3, "render": 0}, groups=DESKS, guards=guards
    )
    rig.fill("render", 600, count=2)
    rig.fill("a", 600)
    assert [each.state for each in rig.apply().outcomes.values()] == ["waiting"] * 3


TWO_STEPS = [{"command": "patch"}, "reboot"]
PATCHING = [{"name": "kernel", "steps": TWO_STEPS, "at_once": 1}]


def after_its_first_step(rig, event):
    def stopping():
        if rig.world.world.steps["n1"]:
            event()
        return False

    rig.world.faults.step_s = 5
    return rig.apply(wait_s=3600, stopping=stopping)


@pytest.mark.parametrize(
    ("home", "keys", "maintenance"), [(None, {}, PATCHING), ("render", {"on_leave": TWO_STEPS}, [])]
)
def test_a_desk_whose_user_returns_between_two_steps_is_not_rebooted(home, keys, maintenance):
    groups = DESKS | {"render": DESKS["render"] | keys}
    rig = Rig(home, split={"render": 0}, groups=groups, maintenance=maintenance)
    run = after_its_first_step(rig, lambda: rig.opted_out.add("n1"))
    assert run.outcomes["n1"].state == "yielded"
    rig.apply()
    assert len(rig.world.world.steps["n1"]) == 1
    rig.opted_out.clear()
    assert rig.apply().status == "converged" and len(rig.world.world.steps["n1"]) == 2


@pytest.mark.parametrize("how", ["sleeps", "opts out"])
def test_a_desk_that_goes_away_during_maintenance_holds_up_no_other_and_needs_nobody(how):
    rig = Rig("render", "render", split={"render": "100%"}, groups=DESKS, maintenance=PATCHING)

    def leave():
        if how == "sleeps":
            rig.world.set_reachable("n1", False)
        else:
            rig.opted_out.add("n1")

    assert after_its_first_step(rig, leave).outcomes["n1"].state == "yielded"
    rig.apply()
    plan = rig.apply().plan
    assert len(rig.world.world.steps["n2"]) == 2
    assert not plan.stuck and [move.node for move in plan.deferred] == ["n1"]
    rig.world.set_reachable("n1", True)
    rig.opted_out.clear()
    rig.apply()
    assert rig.apply().status == "converged" and rig.counts() == {"render": 2}
    assert len(rig.world.world.steps["n1"]) == 2 and not rig.harm
