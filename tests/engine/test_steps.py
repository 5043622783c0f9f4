"""The site's steps and quarantine, on the simulated cluster."""

import itertools

import pytest

from reconciler.engine.manual import ByHand
from reconciler.engine.run import snapshot_of
from tests.support.engine import GROUPS, Rig

JOIN, LEAVE = "on_join: command join", "on_leave: command leave"
REBOOT, HEALTH = "on_join: reboot", "health: check"
STEPS = {"on_leave": [{"command": "leave"}], "on_join": [{"command": "join"}, "reboot"]}
STEPPED = {name: group | STEPS | {"health": "check"} for name, group in GROUPS.items()}


def rig_of(*homes, split, **settings):
    return Rig(*homes, split=split, groups=STEPPED, **settings)


def taken(rig, node="n1"):
    return rig.world.world.steps[node]


def test_a_move_between_partitions_with_steps_waits_for_the_job_and_a_dry_run_runs_none():
    rig = rig_of("a", split={"b": "rest"})
    rig.fill("a", 600)
    [move] = rig.preview().plan.moves
    assert move.drains and move.steps == (LEAVE, JOIN, REBOOT, HEALTH)
    assert rig.apply().status == "waiting" and taken(rig) == []
    assert rig.apply(wait_s=3600).status == "converged"
    assert taken(rig) == [LEAVE, JOIN, REBOOT, HEALTH] and not rig.harm


def test_a_drain_that_is_cancelled_before_any_step_runs_none():
    rig = rig_of("a", split={"b": "rest"})
    rig.fill("a", 600)
    rig.apply()
    rig.edit({"a": "rest"}, groups=STEPPED)
    assert rig.apply().status == "converged" and taken(rig) == [] and not rig.stranded()


def test_a_node_that_turns_back_after_a_step_of_joining_leaves_that_group_and_joins_its_own():
    rig = rig_of("a", split={"b": "rest"})
    assert rig.apply(stopping=lambda: JOIN in taken(rig)).status == "waiting"
    rig.edit({"a": "rest"}, groups=STEPPED)
    assert rig.apply().status == "converged" and rig.counts() == {"a": 1}
    assert taken(rig) == [LEAVE, JOIN, LEAVE, JOIN, REBOOT, HEALTH]


def test_a_node_that_becomes_spare_is_wiped_and_one_removed_by_hand_only_when_it_goes_elsewhere():
    rig = rig_of("a", "a", split={"a": 1})
    rig.apply()
    [kept] = rig.world.members("a")
    assert taken(rig, "n1" if kept == "n2" else "n2") == [LEAVE] and not rig.stranded()
    rig.apply(decide=ByHand([kept], None, "by test"))
    rig.apply()
    assert taken(rig, kept) == []
    rig.apply(decide=ByHand([kept], "b"))
    assert taken(rig, kept) == [LEAVE, JOIN, REBOOT, HEALTH]


def test_nodes_at_their_steps_count_against_in_flight():
    rig = rig_of(*"aaaaaa", split={"b": "rest"}, guards={"in_flight": 2})
    rig.world.faults.step_s, out = 5, []
    rig.before_step = lambda action, nodes: out.append(len(rig.stranded()))
    assert rig.apply().status == "converged" and max(out) == 2


def test_quarantine_lasts_until_the_node_is_added_which_goes_on_from_the_failed_step():
    rig = rig_of("a", "a", split={"b": "rest"})
    rig.world.faults.failing = {(HEALTH, "n1")}
    run = rig.apply()
    assert run.outcomes["n1"].detail.startswith("quarantined: health: check: simulated failure")
    rig.world.faults.failing = set()
    rig.world.advance(86400)
    assert rig.apply().status == "stuck" and rig.stranded() == ["n1"]
    assert rig.nodes()["n1"].quarantined and rig.nodes()["n1"].state == "held"
    rig.apply(decide=ByHand(["n1"], None))
    assert rig.counts() == {"b": 2} and taken(rig) == [LEAVE, JOIN, REBOOT, HEALTH, HEALTH]
    assert rig.apply().status == "converged"


def test_nodes_in_quarantine_stop_the_steps_of_later_runs_and_no_other_move():
    groups = GROUPS | {"b": STEPPED["b"]}
    rig = Rig(*"aaaa", split={"a": "rest", "b": 1}, groups=groups, guards={"max_failures": 1})
    rig.world.faults.failing = {(JOIN, name) for name in rig.homes}
    rig.apply()
    rig.edit({"a": "rest", "b": 1, "render": 1}, groups=groups, guards={"max_failures": 1})
    [deferred] = rig.apply().plan.deferred
    assert deferred.destination == "b" and deferred.reason.startswith("max_failures")
    assert rig.counts() == {"a": 2, "render": 1}


def test_a_colleagues_drain_between_two_steps_stops_them_until_it_is_lifted():
    rig = rig_of("a", split={"b": "rest"})
    rig.apply(stopping=lambda: LEAVE in taken(rig))
    rig.world.hold("n1", "bad DIMM")
    rig.apply()
    assert taken(rig) == [LEAVE]
    rig.world.release("n1")
    assert rig.apply().status == "converged" and not rig.harm
    assert taken(rig) == [LEAVE, JOIN, REBOOT, HEALTH]


def test_a_worker_that_stays_silent_after_its_steps_is_quarantined():
    rig = rig_of("a", "a", "a", split={"a": "rest", "render": 1}, guards={"max_unknown": "none"})
    [move] = rig.preview().plan.moves
    rig.apply(stopping=lambda: JOIN in taken(rig, move.node))
    rig.world.set_reachable(move.node, False)
    assert rig.apply().status == "waiting" and rig.nodes()[move.node].state == "draining"
    assert "did not come back" in rig.apply(wait_s=3600).outcomes[move.node].detail
    assert rig.nodes()[move.node].quarantined


@pytest.mark.parametrize(
    ("source", "destination"), [("a", "b"), ("a", "render"), ("render", "a"), ("render", None)]
)
def test_after_a_kill_at_any_instant_each_node_ends_in_service_or_in_quarantine(
    source, destination
):
    for instant in itertools.count():
        rig = rig_of(source, source, split={destination: "rest"} if destination else {"a": 0})
        rig.world.faults.failing = {(LEAVE, "n2")}
        rig.fill(source, 30)
        killed = rig.apply(kill_at=instant, wait_s=60) is None
        rig.apply(wait_s=60)
        assert rig.apply().status == "stuck", instant
        nodes = rig.nodes()
        assert (nodes["n1"].state, nodes["n1"].group) == ("idle", destination), instant
        assert nodes["n2"].quarantined and set(taken(rig, "n2")) == {LEAVE}
        joining = [JOIN, REBOOT, HEALTH][: {"render": 2, None: 0}.get(destination, 3)]
        assert list(dict.fromkeys(taken(rig))) == [LEAVE, *joining] and not rig.harm, instant
        if not killed:
            break
    assert instant > 10


def test_move_time_is_measured_without_the_wait_for_work_and_one_slow_run_does_not_change_it():
    rig = rig_of("a", split={"b": "rest"})
    rig.fill("a", 5000)

    def measured(group, step_s):
        rig.world.faults.step_s = step_s
        rig.edit({group: "rest"}, groups=STEPPED)
        assert rig.apply(wait_s=9000).status == "converged"
        return {each.group: each.seconds for each in snapshot_of(rig.cluster).move_times}

    first = measured("b", 100)
    assert first.keys() == {"b"} and 400 <= first["b"] < 500
    measured("a", 100)
    assert measured("b", 140)["b"] == first["b"]
    measured("a", 100)
    assert 560 <= measured("b", 140)["b"] < 660
