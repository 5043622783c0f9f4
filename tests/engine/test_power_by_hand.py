"""Retirements, saved plans, undo and `node add`, on nodes that are off or should stay spare."""

import itertools
from functools import partial
from pathlib import Path

import pytest

from reconciler.documents.plans import SavedPlan
from reconciler.engine.manual import ByHand
from reconciler.engine.run import snapshot_of
from reconciler.engine.saved import resume
from reconciler.model.errors import RefusedError
from reconciler.model.steps import POWER_ON
from reconciler.planner.explain import explain
from reconciler.planner.plan import plan
from reconciler.report.plan.rows import plan_rows
from reconciler.steps.runner import HostSteps
from reconciler.steps.site import StepSite
from tests.engine.test_power import DEMAND, POWER, all_off, off, spares, states
from tests.engine.test_undo import undo
from tests.support.engine import GROUPS, Rig


def retire(rig, more=""):
    rig.edit(pools=DEMAND, power=POWER, variables={"n1": f"reconcile_retire=true {more}"})


def saved(rig):
    file = SavedPlan(rig.preview().plan, rig.policy.digest, "")
    return partial(resume, file, "", rig.policy, rig.fleet)


def because(rig, node):
    _, [found] = explain(node, rig.policy, rig.fleet, snapshot_of(rig.cluster))
    return " ".join(found.because)


def test_a_retired_node_is_woken_and_left_with_no_fence_whenever_the_run_is_killed():
    for instant in itertools.count():
        rig = all_off(2)
        retire(rig)
        is_whole = rig.apply(kill_at=instant)
        rig.apply()
        rig.world.advance(3600)
        run = rig.apply()
        assert run.status == "converged" and not (run.outcomes or rig.harm), instant
        assert off(rig) == rig.stranded() == ["n2"], instant
        if is_whole:
            break
    assert instant > 3


def test_a_retired_node_cannot_be_dropped_while_it_is_still_off():
    rig = all_off(2)
    retire(rig)
    rig.apply(decide=partial(plan, rig.policy, rig.fleet, only={"n2"}))
    rig.edit(pools=DEMAND, power=POWER, nodes="n2")
    with pytest.raises(RefusedError, match="n1 left the fleet"):
        rig.apply()


def test_a_held_node_stays_off_when_it_is_retired_and_explain_says_so():
    rig = all_off(1)
    retire(rig, "reconcile_hold=true")
    rig.apply()
    assert off(rig) == ["n1"] and "reconcile switched it off" in because(rig, "n1")
    retire(rig)
    rig.apply()
    assert not (off(rig) or rig.stranded())


def test_a_saved_plan_switches_its_nodes_off_or_on_once():
    rig = spares(1)
    again = saved(rig)
    assert rig.apply(decide=again).outcomes and off(rig)
    assert not rig.apply(decide=again).outcomes
    rig.edit(pools=DEMAND, power=POWER | {"off_after": "none"})
    again = saved(rig)
    assert rig.apply(decide=again).outcomes and not off(rig)
    assert not rig.apply(decide=again).outcomes


def test_a_saved_move_to_spare_does_not_wake_the_node_that_has_since_gone_off():
    rig = Rig("a", split={"a": 0}, power=POWER)
    again = saved(rig)
    rig.apply(decide=again)
    rig.world.advance(1800)
    rig.apply()
    assert off(rig) and not rig.apply(decide=again).outcomes and off(rig)


def test_an_undo_does_not_wake_a_node_to_make_it_spare():
    rig = Rig(None, split={"a": 1}, power=POWER)
    rig.apply()
    [first] = (Path(name).stem for name in rig.store.journal_sizes() if name.endswith(".jsonl"))
    rig.edit(split={"a": 0}, power=POWER)
    for _ in range(2):
        rig.world.advance(1800)
        rig.apply()
    assert off(rig) and not undo(rig, first).outcomes and off(rig)


def test_a_node_with_no_address_stays_on_and_explain_names_the_variable():
    rig = spares(2, {"method": "ipmi"}, variables={"n1": "reconcile_bmc=bmc1"})
    rig.apply()
    assert off(rig) == ["n1"] and "gives it no reconcile_bmc" in because(rig, "n2")


def test_no_request_is_made_for_a_node_that_has_lost_its_address(tmp_path, monkeypatch):
    monkeypatch.setenv("RECONCILE_BMC_CREDENTIALS", "root:secret")
    rig = Rig(None, None, power={"method": "redfish"}, variables={"n1": "reconcile_bmc=bmc1"})
    steps = HostSteps(StepSite(rig.policy, rig.fleet, None, None, {}, None, "head"), None)
    assert not steps.lacks("n1", POWER_ON.step)
    assert "no reconcile_bmc" in steps.lacks("n2", POWER_ON.step)


DESKS = {"render": GROUPS["render"] | {"intermittent": True}}
PATCHING = [{"name": "kernel", "steps": ["reboot"]}]


@pytest.mark.parametrize(("share", "members"), [(0, {}), ("100%", {"render": 1})])
def test_node_add_starts_a_quarantined_desks_worker_only_if_its_group_gets_nodes(share, members):
    settings = {"groups": DESKS, "maintenance": PATCHING, "state": {"host": "head"}}
    rig = Rig(None, split={"render": 0}, **settings)
    rig.world.faults.failing.add(("maintenance: reboot", "n1"))
    rig.apply()
    assert states(rig) == ["quarantined"]
    rig.world.faults.failing.clear()
    rig.edit({"render": share}, **settings)
    rig.apply(decide=ByHand(["n1"], None))
    assert rig.counts() == members and rig.nodes()["n1"].maintained == ("kernel",)
    run = rig.apply()
    assert run.status == "converged" and not run.outcomes


def test_a_desk_that_failed_to_join_at_night_stays_spare_by_day_and_has_its_steps_again():
    groups = {"render": DESKS["render"] | {"on_join": ["reboot"]}}
    settings = {"groups": groups, "state": {"host": "head"}}
    rig = Rig(None, split={"render": 1}, **settings)
    rig.world.faults.failing.add(("on_join: reboot", "n1"))
    rig.apply()
    assert states(rig) == ["quarantined"]
    rig.edit({"render": 0}, **settings)
    rig.apply(decide=ByHand(["n1"], None))
    assert states(rig) == ["idle"] and not rig.counts()
    assert rig.apply().status == "converged"
    rig.edit({"render": 1}, **settings)
    rig.apply()
    assert states(rig) == ["quarantined"]


def test_node_add_with_a_group_starts_a_desks_worker_at_any_hour():
    rig = Rig(None, split={"render": 0}, groups=DESKS, state={"host": "head"})
    rig.apply(decide=ByHand(["n1"], "render"))
    assert rig.counts() == {"render": 1}


def test_a_node_that_only_workers_use_cannot_be_dropped_while_it_is_off():
    workers = {"groups": {"render": GROUPS["render"]}, "pools": DEMAND, "power": POWER}
    rig = all_off(2, **workers)
    rig.edit(nodes="n2", **workers)
    with pytest.raises(RefusedError, match=r"n1 left the fleet while .* switched off"):
        rig.apply()
    rig.apply(allow=["orphans"])
    assert rig.apply().status == "converged"


@pytest.mark.parametrize(
    ("removal", "shown"), [("", ("spare: power on", "off, woken")), ("x", ("spare: remove", "off"))]
)
def test_adding_or_removing_an_off_node_shows_as_that(removal, shown):
    rig = all_off(1)
    run = rig.apply(decide=ByHand(["n1"], None, removal))
    rows = [(row.label, row.detail) for each in plan_rows(run.plan, 20) for row in each.shown]
    assert rows == [shown] and off(rig) == ["n1"] * bool(removal)
