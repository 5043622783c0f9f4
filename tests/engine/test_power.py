"""`power`, with the real engine and planner on the simulated cluster."""

import itertools
from dataclasses import replace
from functools import partial

import pytest

from reconciler.documents.snapshot import dump_snapshot, parse_snapshot
from reconciler.engine.manual import ByHand
from reconciler.engine.run import snapshot_of
from reconciler.model.conditions import condition
from reconciler.model.errors import InputError, RefusedError
from reconciler.model.snapshot import Bar, Reservation
from reconciler.planner.plan import plan
from tests.support.engine import GROUPS, Rig, window

POWER = {"method": "commands", "on": "up", "status": "ask", "off_after": "30m"}
DEMAND = {"main": {"share": "100%", "algorithm": "deadline"}}


def spares(count=3, power=POWER, **settings):
    settings = {"pools": DEMAND, "power": power, **settings}
    rig = Rig(*[None] * count, **settings)
    rig.apply()
    rig.world.advance(1800)
    return rig


def all_off(count=3, **settings):
    rig = spares(count, **settings)
    assert rig.apply().status == "converged" and len(off(rig)) == count
    return rig


def off(rig):
    return sorted(rig.world.world.off)


def states(rig):
    return [condition(node) for node in rig.nodes().values()]


def test_a_node_goes_off_only_once_it_has_been_spare_and_empty_for_off_after():
    rig = Rig("a", None, pools=DEMAND, power=POWER)
    rig.apply()
    rig.world.advance(1799)
    assert not rig.apply().plan.repairs
    rig.world.advance(1)
    [repair] = rig.preview().plan.repairs
    assert (repair.node, repair.steps, off(rig)) == ("n2", ("power: check", "power: off"), [])
    assert rig.apply().status == "converged" and states(rig) == ["idle", "off"]
    again = rig.apply()
    assert again.status == "converged" and again.plan.off == ("n2",) and not again.outcomes
    assert not (again.plan.sidelined or rig.harm)


@pytest.mark.parametrize("group", ["a", "render"])
def test_a_queued_job_wakes_one_node_and_runs_whatever_the_guards_on_unknown_nodes(group):
    rig = all_off(guards={"max_unknown": 1, "in_flight": 1})
    rig.fill(group, 600)
    [move] = rig.preview().plan.moves
    assert move.steps == ("power: on",)
    assert rig.apply().status == "converged"
    assert sorted(states(rig)) == ["busy", "off", "off"] and not rig.harm


def test_awake_nodes_are_used_first():
    rig = spares()
    rig.world.faults.logged_in.add("n3")
    rig.apply()
    rig.fill("a", 600)
    assert [move.node for move in rig.preview().plan.moves] == ["n3"]


def test_a_node_with_a_login_is_put_back_and_waits_for_off_after_again():
    rig = spares(1)
    rig.world.faults.logged_in.add("n1")
    outcome = rig.apply().outcomes["n1"]
    assert (outcome.state, outcome.detail) == ("yielded", "someone is logged in")
    assert states(rig) == ["idle"] and not (off(rig) or rig.stranded() or rig.apply().outcomes)


def test_a_drain_that_lands_before_the_fence_keeps_the_node_on():
    rig = spares(1)
    rig.before_step = lambda action, nodes: rig.world.hold("n1", "mine")
    assert rig.apply().outcomes["n1"].state == "yielded" and not (off(rig) or rig.harm)


def test_a_node_that_someone_else_switched_off_or_has_drained_since_is_not_woken():
    rig = Rig(None, None, pools=DEMAND, power=POWER)
    rig.world.world.switch("n1", on=False)
    rig.apply()
    rig.world.advance(1800)
    rig.apply()
    rig.world.hold("n2", "new DIMM")
    rig.fill("a", 600, count=2)
    assert not rig.apply().outcomes and off(rig) == ["n1", "n2"]
    rig.world.release("n2")
    rig.apply()
    assert off(rig) == ["n1"] and not rig.harm


@pytest.mark.parametrize("step", ["power: check", "power: off", "power: on"])
def test_a_failure_quarantines_that_node_alone_until_it_is_added(step):
    rig = spares()
    rig.world.faults.failing.add((step, "n2"))
    rig.apply()
    rig.fill("a", 600, count=3)
    rig.apply()
    assert states(rig) == ["busy", "quarantined", "busy"]
    assert f"{step}: simulated failure" in rig.nodes()["n2"].reason
    rig.world.faults.failing.clear()
    rig.apply(decide=ByHand(["n2"], "a"))
    assert states(rig) == ["busy"] * 3 and not rig.harm


def test_nodes_in_quarantine_for_other_steps_keep_no_node_from_waking():
    rig = spares(2, guards={"max_failures": 1})
    rig.world.faults.failing.add(("power: check", "n1"))
    rig.apply(decide=partial(plan, rig.policy, rig.fleet, only={"n2"}))
    rig.apply()
    rig.fill("a", 600)
    rig.apply()
    assert states(rig) == ["quarantined", "busy"]


@pytest.mark.parametrize("group", ["a", "render"])
@pytest.mark.parametrize("killed", ["off", "on", "off, and then wanted"])
def test_a_kill_at_any_moment_is_recovered_from(group, killed):
    for instant in itertools.count():
        rig = all_off(1) if killed == "on" else spares(1)
        if killed == "on":
            rig.fill(group, 600)
        if rig.apply(kill_at=instant):
            break
        if "wanted" in killed:
            rig.fill(group, 600)
        rig.apply()
        rig.world.advance(1800 if killed == "off" else 0)
        rig.apply()
        assert states(rig) == ["off" if killed == "off" else "busy"], instant
        assert bool(off(rig)) == (killed == "off") and not rig.harm, instant
    assert instant > 6


def test_a_node_that_someone_switches_on_is_noticed_and_put_back_in_service():
    rig = all_off(2)
    rig.world.world.switch("n1", on=True)
    rig.world.advance(600)
    rig.apply()
    assert states(rig) == ["idle", "off"] and rig.stranded() == ["n2"]


def test_node_add_wakes_a_node_and_node_remove_leaves_it_off():
    rig = all_off(2)
    rig.apply(decide=ByHand(["n1"], None))
    rig.apply(decide=ByHand(["n2"], None, "removed by root"))
    assert states(rig) == ["idle", "held"] and off(rig) == ["n2"]
    rig.apply(decide=ByHand(["n2"], "a"))
    assert not off(rig) and rig.counts() == {"a": 1}


def test_headroom_wakes_a_node():
    rig = all_off()
    rig.edit(pools=DEMAND, power=POWER, groups=GROUPS | {"a": GROUPS["a"] | {"headroom": 1}})
    rig.apply()
    assert rig.counts() == {"a": 1} and len(off(rig)) == 2


def test_a_scale_wakes_a_node():
    scale = {"host": "head", "command": "count", "per_node": 1}
    rig = all_off()
    rig.edit(pools=DEMAND, power=POWER, groups={"render": GROUPS["render"] | {"scale": scale}})
    snapshot = snapshot_of(replace(rig.cluster, simulated=True))
    reading = rig.policy.scales["render"].reading("render", 2, (), snapshot.time)
    moves = plan(rig.policy, rig.fleet, replace(snapshot, scales=(reading,), problems=())).moves
    assert [move.steps for move in moves] == [("power: on",)] * 2


@pytest.mark.parametrize("group", ["a", "render"])
def test_prepare_wakes_the_chosen_nodes_just_ahead_of_the_boundary(group):
    schedules = [window({group: 2}, prepare="2h")]
    rig = all_off(pools=None, split={group: 0}, schedules=schedules)
    for minutes, awake in ((300, 0), (74, 0), (1, 2), (14, 2)):
        rig.world.advance(minutes * 60)
        rig.apply()
        assert (3 - len(off(rig)), rig.counts()) == (awake, {})
    rig.world.advance(60)
    assert [move.steps for move in rig.apply().plan.moves] == [(), ()]
    assert rig.counts() == {group: 2} and len(off(rig)) == 1 and not rig.harm


def test_maintenance_wakes_a_node():
    rig = all_off(1)
    rig.edit(pools=DEMAND, power=POWER, maintenance=[{"name": "kernel", "steps": ["reboot"]}])
    rig.apply()
    assert rig.world.world.steps["n1"][2:] == ["power: on", "maintenance: reboot"]


def test_a_freeze_switches_nothing_off():
    rig = spares()
    rig.store.set_freeze("audit")
    assert rig.apply().status == "refused" and not off(rig)


def test_a_reservation_or_a_schedulers_own_power_saving_keeps_a_node_on():
    rig = spares()
    snapshot = snapshot_of(rig.cluster)
    booked = Reservation("course", snapshot.time, (None,))
    first, second, third = snapshot.nodes
    nodes = replace(first, reservation=booked), replace(second, barred=(Bar(None, "Slurm's"),))
    repairs = plan(rig.policy, rig.fleet, replace(snapshot, nodes=(*nodes, third))).repairs
    assert [move.node for move in repairs] == ["n3"]


def test_a_snapshot_keeps_what_is_off():
    rig = all_off()
    rig.fill("a", 600)
    snapshot = snapshot_of(rig.cluster)
    again = parse_snapshot(dump_snapshot(snapshot), "snapshot.json")
    assert plan(rig.policy, rig.fleet, again) == rig.preview().plan


def test_power_cannot_be_dropped_from_the_policy_until_its_nodes_are_woken():
    rig = all_off()
    rig.edit(pools=DEMAND)
    with pytest.raises(RefusedError, match=r"switched off n\[1-3\].*off_after: none"):
        rig.apply()
    rig.edit(pools=DEMAND, power=POWER | {"off_after": "none"})
    rig.apply()
    rig.edit(pools=DEMAND)
    assert rig.apply().status == "converged" and not (off(rig) or rig.stranded())


@pytest.mark.parametrize(
    ("power", "variables", "error"),
    [
        ({"method": "redfish"}, "", "needs reconcile_bmc"),
        ({"method": "wake_on_lan"}, "reconcile_bmc=b", "needs reconcile_mac"),
        ({"method": "wake_on_lan"}, "reconcile_mac=12", "expected an address"),
        ({"method": "redfish"}, "reconcile_bmc=b", "n1 and n2 have the same"),
        ({"method": "redfish"}, "reconcile_bmc=https://root:pw@b", "with no password"),
        ({"method": "redfish"}, "reconcile_bmc=http://b", "https://"),
        ({"method": "ipmi", "ca_file": "/ca"}, "", "does nothing with method: ipmi"),
        ({"method": "commands", "on": "up"}, "", "needs `on` and `status`"),
    ],
)
def test_a_wrong_power_section_is_an_error_with_its_cause(power, variables, error):
    with pytest.raises(InputError, match=error):
        Rig(None, None, power=power, variables={"n1": variables, "n2": variables})
