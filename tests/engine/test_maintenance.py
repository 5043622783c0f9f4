"""Rolling maintenance, on the simulated cluster."""

import itertools
from functools import partial

import pytest

from reconciler.documents.plans import SavedPlan
from reconciler.engine.saved import resume
from reconciler.model.errors import RefusedError
from reconciler.model.snapshot import Job
from reconciler.planner.plan import plan
from reconciler.simulation.cycles import Cycles
from reconciler.simulation.mover import Mover
from tests.support.engine import GROUPS, Rig

PATCH = "maintenance: command patch"


def work(**settings):
    return {"name": "kernel", "steps": [{"command": "patch"}], "at_once": 2} | settings


def patched(rig):
    return sorted(name for name, steps in rig.world.world.steps.items() for _ in steps)


def chosen(rig):
    return [move.node for move in rig.preview().plan.repairs if move.maintenance]


def test_idle_nodes_go_first_and_then_those_that_are_free_soonest():
    rig = Rig(*"aaaa", maintenance=[work()])
    for seconds in (900, 300, 600):
        rig.world.submit(Job(f"j{seconds}", "a", "pending", cpus=4, runtime_s=seconds))
        rig.world.advance(1)
    ends = {job.runs_on[0]: job for job in rig.world.world.jobs()}
    [idle], soonest = rig.homes.keys() - ends.keys(), list(ends)[1]
    assert set(chosen(rig)) == {idle, soonest}


def test_a_node_that_drains_for_long_holds_up_no_other():
    rig = Rig(*"aaaaaa", maintenance=[work()])
    rig.fill("a", 120, count=2)
    for _ in range(3):
        rig.apply()
    assert len(patched(rig)) == 4 and len(rig.stranded()) == 2
    assert rig.apply(wait_s=200).status == "converged" and not rig.harm
    assert patched(rig) == sorted(rig.homes) and rig.counts() == {"a": 6}


def test_a_drain_for_a_move_has_the_first_claim_on_in_flight():
    split, guards = {"a": "rest", "render": 1}, {"in_flight": 2}
    rig = Rig(*"aaaa", split=split, guards=guards, maintenance=[work()])
    rig.fill("a", 600, count=4)
    run = rig.apply()
    assert [outcome.state for outcome in run.outcomes.values()] == ["waiting"] * 2
    assert len(run.plan.moves) == len(run.plan.repairs) == 1


def test_completion_is_remembered_by_name():
    rig = Rig("a", "render", None, split={"a": 1, "render": 1}, maintenance=[work(at_once=3)])
    rig.apply()
    assert rig.apply().status == "converged" and patched(rig) == ["n1", "n2", "n3"]
    assert rig.counts() == {"a": 1, "render": 1} and not rig.stranded() and not rig.harm
    rig.edit({"a": 1, "render": 1}, maintenance=[work(), work(name="bios", nodes="n2")])
    assert chosen(rig) == ["n2"]


def test_each_min_is_kept_and_one_that_leaves_no_room_is_stuck():
    groups = GROUPS | {"a": GROUPS["a"] | {"min": 2}, "b": GROUPS["b"] | {"min": 1}}
    rig = Rig(*"aaab", split={"a": 3, "b": 1}, groups=groups, maintenance=[work(at_once=4)])
    first = rig.preview().plan
    assert chosen(rig) == ["n1"] and first.deferred[0].reason == "kernel: a keeps its min of 2"
    assert [each.subject for each in first.stuck] == ["n4"]


def test_a_drain_is_lifted_when_its_maintenance_is_taken_out_or_has_failed_too_often():
    for edit in ({}, {"maintenance": [work()], "guards": {"max_failures": 1}}):
        rig = Rig(*"aa", maintenance=[work()])
        rig.fill("a", 600)
        rig.world.faults.failing = {(PATCH, name) for name in rig.homes}
        rig.apply()
        rig.edit(**edit)
        rig.apply(wait_s=700)
        assert len(patched(rig)) == 1 and rig.stranded() == patched(rig)


def test_a_saved_plan_does_its_nodes_once_and_is_stale_while_others_are_out():
    rig = Rig(*"aaaa", maintenance=[work(at_once=1)])
    saved = SavedPlan(rig.preview().plan, rig.policy.digest, "")
    again = partial(resume, saved, "", rig.policy, rig.fleet)
    rig.apply(decide=again)
    rig.apply(decide=again)
    assert patched(rig) == ["n1"]
    rig.fill("a", 600, count=4)
    rig.apply(decide=partial(plan, rig.policy, rig.fleet, only={"n3"}))
    with pytest.raises(RefusedError, match="n3 is out of service too"):
        rig.apply(decide=again)


@pytest.mark.parametrize("home", ["a", "render", None])
def test_after_a_kill_at_any_instant_every_node_is_patched_and_back_within_at_once(home):
    for instant in itertools.count():
        split = {home: "rest"} if home else {"a": 0}
        rig = Rig(home, home, split=split, maintenance=[work(at_once=1)])
        killed = rig.apply(kill_at=instant) is None
        for _ in range(3):
            assert len(rig.stranded()) <= 1
            status = rig.apply().status
        assert status == "converged" and not rig.stranded() and not rig.harm, instant
        assert patched(rig) in (["n1", "n2"], ["n1", "n1", "n2"]), instant
        assert rig.counts() == ({home: 2} if home else {})
        if not killed:
            break


def test_a_replay_patches_each_node_once_and_takes_a_move_time_for_each_turn():
    rig = Rig(*"aaaa", maintenance=[work()])
    world = rig.world.world
    began, cycles = world.now, Cycles(Mover(world, move_s=600), interval_s=60)
    while len(patched(rig)) < 4:
        world.run_until(cycles.next)
        cycles.run()
    assert world.now - began == 600 and patched(rig) == sorted(rig.homes) and not rig.harm


def test_the_min_of_a_pattern_is_named_with_its_pattern():
    groups = GROUPS | {"a": GROUPS["a"] | {"min": {"n1": 1}}}
    (stuck,) = Rig(*"aaa", groups=groups, maintenance=[work()]).preview().plan.stuck
    assert stuck.reason == "can't have kernel: a has no more than its min of 1 in n1"


def test_work_that_will_be_stopped_is_not_said_to_end_by_itself():
    groups = {"render": {"driver": "systemd", "unit": "render", "stop_is_safe": True}}
    rig = Rig("render", split={"render": 1}, groups=groups, maintenance=[work()])
    rig.fill("render", 600)
    (repair,) = rig.preview().plan.repairs
    assert repair.stops_work and repair.reason == "kernel is due"
