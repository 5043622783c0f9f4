"""A schedule's `prepare`, through the engine on the simulated cluster. It is Monday, 00:00 UTC."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from reconciler.documents.plans import SavedPlan
from reconciler.documents.snapshot import dump_snapshot, load_snapshot
from reconciler.engine.overview import overview
from reconciler.engine.run import snapshot_of
from reconciler.engine.saved import resume
from reconciler.model.snapshot import Job
from reconciler.planner.explain import explain
from reconciler.planner.plan import plan
from reconciler.report.plan import render
from reconciler.report.status.lines import sections
from tests.support.engine import GROUPS, Rig, window
from tests.support.simulation import START

HOUR = 3600


def lending(to="render", homes="aaaa", **settings):
    """Two nodes go from a to `to` at 07:00, and come back at 19:00."""
    return Rig(*homes, schedules=[window({"a": "rest", to: 2})], **settings)


def submit(rig, group, hours, count=1):
    name = f"{group}{len(rig.world.world.jobs())}"
    rig.world.submit(Job(name, group, "pending", "u1", count, cpus=4, runtime_s=hours * HOUR))


def until(rig, hour, every_s=1800):
    """A run at each cycle, the last at `hour` after the start."""
    while rig.world.time < START + timedelta(hours=hour):
        rig.world.advance(every_s)
        run = rig.apply()
        assert run.status in ("converged", "waiting"), run
    assert not rig.harm
    return run


def cut_off(rig):
    return {name: node.cutoff.to for name, node in rig.nodes().items() if node.cutoff}


def running_on(rig):
    return {node: job.runtime_s / HOUR for job in rig.world.world.jobs() for node in job.runs_on}


@pytest.mark.parametrize("to", ["render", "b"])
def test_nodes_run_short_jobs_up_to_the_boundary_and_all_arrive_then_empty(to):
    rig = lending(to, guards={"in_flight": 1})
    submit(rig, "a", 30)
    submit(rig, "a", 3)
    assert rig.apply().status == "converged"
    chosen = cut_off(rig)
    assert len(chosen) == 2 and "n1" not in chosen
    submit(rig, "a", 9, count=6)
    submit(rig, "a", 1, count=20)
    until(rig, 6.5)
    assert cut_off(rig) == chosen
    assert [running_on(rig)[name] for name in chosen] == [1, 1]
    assert rig.counts() == {"a": 4}
    until(rig, 7)
    assert rig.world.members(to) == sorted(chosen)
    assert not cut_off(rig) and chosen.keys().isdisjoint(running_on(rig))


def test_a_fleet_that_is_ready_is_converged_and_is_not_written_to_again():
    rig = lending()
    assert rig.preview().status == "changes"
    rig.apply()
    files, steps = dict(rig.store.files), list(rig.steps)
    run = rig.apply()
    assert (run.status, len(run.plan.prepared)) == ("converged", 2)
    assert (rig.store.files, rig.steps) == (files, steps)


def test_nothing_is_done_before_prepare_begins():
    rig = Rig(*"aa", schedules=[window({"a": 1, "b": 1}, prepare="2h")])
    assert not until(rig, 4.5).plan.prepared and not rig.steps
    assert until(rig, 5).plan.prepared


def test_a_worker_drains_one_typical_task_ahead_and_leaves_only_at_the_end():
    rig = lending()
    until(rig, 7)
    workers = rig.world.members("render")
    submit(rig, "render", 2, count=30)
    run = until(rig, 16.5)
    assert [each.drains_at.hour for each in run.plan.prepared] == [17, 17]
    assert not run.plan.moves
    run = until(rig, 18.5)
    assert {rig.nodes()[name].state for name in workers} == {"draining"}
    assert (run.status, rig.world.members("render")) == ("waiting", workers)
    assert rig.apply(wait_s=HOUR).status == "converged"
    assert rig.counts() == {"a": 4} and not rig.harm
    assert f"{rig.world.time:%H:%M}" == "19:00"


@pytest.mark.parametrize("hour", [1, 18.5])
def test_removing_the_schedule_lifts_cutoffs_and_drains(hour):
    rig = lending()
    until(rig, hour)
    rig.edit({"a": "rest", "render": rig.counts().get("render", 0)})
    assert rig.apply().status == "converged"
    assert not cut_off(rig) and not rig.stranded()
    assert {node.state for node in rig.nodes().values()} == {"idle"}


def test_a_boundary_that_is_moved_takes_its_cutoffs_with_it():
    rig = lending()
    rig.apply()
    rig.edit(schedules=[window({"a": "rest", "render": 2}, start="05:00")])
    rig.apply()
    assert [node.cutoff.at.hour for node in rig.nodes().values() if node.cutoff] == [5, 5]


def test_another_node_stands_in_for_one_that_a_colleague_drains():
    rig = lending()
    rig.apply()
    lost, kept = cut_off(rig)
    rig.world.hold(lost, "bad disk")
    until(rig, 1)
    assert kept in cut_off(rig) and lost not in cut_off(rig) and len(cut_off(rig)) == 2
    until(rig, 7)
    assert rig.counts()["render"] == 2 and "bad disk" in rig.nodes()[lost].reason


def test_the_choice_outlasts_the_loss_of_the_state_and_an_outage():
    rig = lending()
    submit(rig, "a", 1, count=2)
    rig.apply()
    chosen = cut_off(rig)
    rig.store.files.clear()
    until(rig, 2)
    rig.world.faults.unreadable.add("render")
    rig.apply()
    rig.world.faults.unreadable.clear()
    assert cut_off(rig) == chosen
    until(rig, 7)
    assert rig.world.members("render") == sorted(chosen)


def test_the_plan_names_nodes_that_will_be_late_and_they_drain_past_in_flight():
    rig = lending(guards={"in_flight": 1})
    for hours in (30, 10, 9, 20):
        submit(rig, "a", hours)
    run = rig.apply()
    late = {each.node: each.late for each in run.plan.prepared}
    assert late == {
        "n2": "job a1 of u1 ends by 2027-01-04 10:00 UTC",
        "n3": "job a2 of u1 ends by 2027-01-04 09:00 UTC",
    }
    for format in ("text", "markdown", "json"):
        assert "may be late for render at 2027-01-04 07" in render(run, format)
    submit(rig, "a", 9, count=4)
    assert {each.state for each in until(rig, 7).outcomes.values()} == {"waiting"}
    until(rig, 10)
    assert rig.world.members("render") == ["n2", "n3"]


def test_a_node_that_arrives_within_prepare_of_its_next_move_starts_no_long_job():
    night = window({"b": 1, "render": 0}, "01:00", "04:00", prepare="20h", name="night")
    rig = Rig("a", "render", split={"a": 1, "render": 1}, schedules=[night])
    submit(rig, "b", 5)
    submit(rig, "b", 2)
    until(rig, 1)
    assert running_on(rig) == {"n2": 2}
    until(rig, 4)
    assert rig.counts() == {"a": 1, "render": 1}


def test_schedules_that_follow_each_other_are_both_on_time():
    first = window({"a": "rest", "b": 1}, "02:00", "04:00", name="first")
    second = window({"a": "rest", "b": 0, "render": 3}, "04:00", "06:00", name="second")
    rig = Rig(*"aaaa", schedules=[first, second])
    rig.apply()
    assert sorted(cut_off(rig).values()) == ["b", "render", "render"]
    submit(rig, "a", 9, count=4)
    submit(rig, "b", 9)
    until(rig, 2)
    assert rig.counts() == {"a": 3, "b": 1}
    until(rig, 4)
    assert rig.counts() == {"a": 1, "render": 3}


def following_demand(*homes):
    pools = {"main": {"share": "100%", "algorithm": "deadline"}}
    groups = {name: GROUPS[name] for name in ("a", "b", "render")}
    return Rig(*homes, groups=groups, pools=pools, schedules=[window(groups={"b": {"min": 2}})])


def test_a_scheduled_min_is_on_time_and_demand_finds_other_nodes_for_long_jobs():
    rig = following_demand("a", "a", "render", "render")
    submit(rig, "render", 1, count=2)
    rig.apply()
    submit(rig, "a", 9, count=2)
    until(rig, 2)
    assert list(running_on(rig).values()) == [9, 9]
    until(rig, 7)
    assert rig.counts() == {"a": 2, "b": 2}


def test_a_group_lends_the_nodes_of_its_coming_min_only_for_work_that_ends_in_time():
    rig = following_demand("a", "b", "b")
    submit(rig, "a", 9, count=3)
    until(rig, 1)
    assert rig.counts() == {"a": 1, "b": 2}
    submit(rig, "a", 2, count=2)
    until(rig, 2)
    assert sorted(running_on(rig).values()) == [2, 2, 9]
    until(rig, 7)
    assert rig.counts() == {"a": 1, "b": 2} and len(running_on(rig)) == 1


def test_per_hour_bounds_what_is_prepared_and_what_moves():
    rig = lending(guards={"per_hour": 1})
    run = until(rig, 1)
    assert len(cut_off(rig)) == 1 and "per_hour allows 1" in run.plan.notes[0]
    until(rig, 7.5)
    assert rig.counts()["render"] == 1


def test_a_frozen_fleet_gets_no_cutoff():
    rig = lending()
    rig.store.set_freeze("audit")
    assert rig.apply().status == "refused" and not cut_off(rig)


def test_a_cutoff_that_no_run_follows_up_lapses():
    rig = lending()
    rig.apply()
    submit(rig, "a", 9, count=4)
    rig.world.advance(8 * HOUR)
    assert len(running_on(rig)) == 4


@pytest.mark.parametrize("kill_at", range(10))
def test_a_run_that_is_killed_while_it_prepares_is_finished_by_the_next(kill_at):
    rig = lending()
    rig.apply(kill_at=kill_at)
    rig.apply()
    assert len(cut_off(rig)) == 2 and rig.preview().status == "converged"


def test_a_saved_plan_sets_its_cutoffs_until_their_boundary_has_passed():
    rig = lending()
    saved = SavedPlan(rig.preview().plan, rig.policy.digest, "")
    decide = partial(resume, saved, "", rig.policy, rig.fleet)
    rig.apply(decide=decide)
    assert len(cut_off(rig)) == 2
    assert not rig.apply(decide=decide).plan.repairs
    rig.world.advance(7 * HOUR)
    with pytest.raises(Exception, match="stale: the schedule that it prepares for"):
        rig.apply(decide=decide)


def test_a_stored_snapshot_gives_the_same_choice_and_explains_it(tmp_path):
    rig = lending()
    submit(rig, "a", 1, count=2)
    rig.apply()
    name = min(cut_off(rig))
    rig.world.advance(2 * HOUR)
    (tmp_path / "s.json").write_bytes(dump_snapshot(snapshot_of(rig.cluster)))
    snapshot = load_snapshot(tmp_path / "s.json")
    assert plan(rig.policy, rig.fleet, snapshot) == rig.preview().plan
    backwards = replace(snapshot, nodes=snapshot.nodes[::-1])
    [told] = explain(name, rig.policy, rig.fleet, backwards)[1]
    assert "It takes only work that ends by 2027-01-04 07:00 UTC." in told.because
    assert any("chosen for render, since day opens at" in line for line in told.because)


@pytest.mark.parametrize("home", ["a", None])
def test_a_preview_of_the_boundary_moves_the_chosen_nodes(home):
    rig = Rig("a", "a", "a", "a", schedules=[window({"a": 2 if home else 0, "render": 2})])
    submit(rig, "a", 1, count=2)
    submit(rig, "a", 3, count=2)
    if not home:
        rig.edit({"a": 0}, schedules=[window({"render": 2})])
    rig.apply()
    later = replace(snapshot_of(rig.cluster), time=START + timedelta(hours=7), jobs=())
    moves = plan(rig.policy, rig.fleet, later).moves
    assert {move.node: move.destination for move in moves} == cut_off(rig) != {}


def test_owned_nodes_are_lent_by_a_schedule_and_home_again_on_time():
    groups = GROUPS | {"a": GROUPS["a"] | {"owns": "n[1-4]"}}
    split = {"a": "rest", "b": 1}
    rig = Rig(*"aaaab", split=split, groups=groups, schedules=[window({"b": 3})])
    rig.apply()
    submit(rig, "b", 1, count=20)
    until(rig, 11.5)
    assert rig.counts() == {"a": 2, "b": 3}
    submit(rig, "b", 30, count=3)
    until(rig, 19)
    assert rig.counts() == {"a": 4, "b": 1} and running_on(rig) == {"n5": 30}


def test_no_cutoff_holds_up_an_owners_job():
    rig = lending("b", groups=GROUPS | {"a": GROUPS["a"] | {"owns": "fleet"}})
    rig.apply()
    submit(rig, "a", 30, count=4)
    assert "its owner, a, has work waiting" in rig.apply().plan.notes[0]
    assert list(running_on(rig).values()) == [30] * 4


def test_an_idle_chosen_node_gives_way_to_a_busy_one_only_for_a_long_job():
    rig = lending()
    rig.apply()
    assert cut_off(rig).keys() == {"n1", "n2"}
    for name in ("n3", "n4"):
        job = Job(name, "a", "pending", cpus=4, runtime_s=5 * HOUR)
        rig.world.world.submit(job, job.runtime_s, frozenset([name]))
    until(rig, 1)
    assert cut_off(rig).keys() == {"n1", "n2"}
    submit(rig, "a", 9, count=2)
    until(rig, 1.5)
    assert running_on(rig) == {"n1": 9, "n2": 9, "n3": 5, "n4": 5}
    until(rig, 7)
    assert rig.world.members("render") == ["n3", "n4"]


def test_a_boundary_that_cant_be_met_is_told_of_while_there_is_time():
    rig = Rig("a", schedules=[window({"a": "rest", "render": 2})])
    [note] = [note for note in rig.apply().plan.notes if "will be stuck" in note]
    assert "render" in note


def test_the_status_has_the_nodes_that_are_being_prepared():
    rig, seen = lending(), []
    run = rig.apply(seen=seen.append)
    status = overview(run, seen[0].snapshot, seen[0].state, rig.policy)
    assert [(move.state, move.destination) for move in status.moves] == [("prepared", "render")] * 2
    assert status.status == "converged" and "07:00" in sections(status, 9)["Moves"][0].detail
