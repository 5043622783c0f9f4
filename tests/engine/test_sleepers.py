"""Desks on the simulated cluster."""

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
