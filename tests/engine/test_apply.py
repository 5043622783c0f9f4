import pytest

from reconciler.planner.plan import plan
from tests.support.engine import GROUPS, SERVICE, Rig


def states(run):
    return sorted(outcome.state for outcome in run.outcomes.values())


def test_a_move_between_partitions_is_one_step_and_no_drain():
    rig = Rig("a", "a", "a", "a", split={"a": 1, "b": 3})
    rig.fill("a", 3600, count=4)
    assert rig.apply().status == "converged"
    assert [action for action, _ in rig.steps] == ["add"]
    assert rig.counts() == {"a": 1, "b": 3}


def test_a_second_run_makes_no_step_and_writes_only_its_usage():
    rig = Rig("a", "a", "render", split={"b": 1, "encode": 2})
    rig.apply()
    steps, files = len(rig.steps), dict(rig.store.files)
    rig.world.advance(60)
    assert rig.apply().status == "converged"
    assert (len(rig.steps), rig.store.files | {"usage.json": files["usage.json"]}) == (steps, files)


def test_a_dry_run_writes_nothing():
    rig = Rig("a", "a", split={"render": 2})
    assert rig.preview().status == "changes"
    assert not rig.steps and not rig.store.files


def test_a_busy_node_is_left_draining_and_the_next_run_finishes_its_move():
    rig = Rig("a", split={"render": 1})
    rig.fill("a", 600)
    assert rig.apply().status == "waiting"
    assert (rig.nodes()["n1"].state, rig.nodes()["n1"].to) == ("draining", "render")
    rig.world.advance(600)
    assert rig.apply().status == "converged"
    assert rig.counts() == {"render": 1} and not rig.harm


def test_wait_stays_for_a_busy_node():
    rig = Rig("render", split={"a": 1})
    rig.fill("render", 600)
    assert rig.apply(wait_s=300).status == "waiting"
    assert rig.apply(wait_s=3600).status == "converged"
    assert rig.counts() == {"a": 1} and not rig.harm


def test_a_wait_drains_again_a_worker_that_a_reboot_has_put_back_to_work():
    rig = Rig("render", split={"a": 1})
    rig.fill("render", 600, count=100)
    world, reboots = rig.world.world, []

    def reboot_once():
        if rig.steps and not reboots:
            reboots.append(world.now)
            world.join(world.seat("n1", "render"), "render")
        return False

    run = rig.apply(wait_s=3600, stopping=reboot_once)
    assert reboots and run.status == "converged" and not rig.harm


def from_one_o_clock(split):
    when = {"from": "01:00", "to": "09:00", "timezone": "UTC"}
    return [{"name": "night", "when": when, "pools": {"main": {"split": split}}}]


def test_a_wait_ends_when_a_schedule_no_longer_wants_its_moves():
    rig = Rig(
        "a", "a", split={"render": 2}, guards={"in_flight": 1},
        schedules=from_one_o_clock({"a": 2, "render": 0}),
    )  # fmt: skip
    rig.fill("a", 7200, count=2)
    run = rig.apply(wait_s=86400)
    assert states(run) == ["queued", "waiting"]
    assert all("schedule" in outcome.detail for outcome in run.outcomes.values())
    assert rig.apply().status == "converged"
    assert rig.counts() == {"a": 2} and not rig.stranded()


def test_a_long_wait_reads_a_system_only_every_few_seconds():
    rig = Rig("a", split={"render": 1})
    rig.fill("a", 3600)
    assert rig.apply(wait_s=7200).status == "converged"
    assert 3600 / 10 < max(rig.readings.values()) < 3600 / 4


def test_a_wait_goes_on_through_a_switch_that_still_wants_its_moves():
    rig = Rig("a", None, split={"render": 2}, schedules=from_one_o_clock({"render": "100%"}))
    rig.fill("a", 7200)
    assert rig.apply(wait_s=86400).status == "converged"


@pytest.mark.parametrize(("home", "away"), [("a", "render"), ("render", "a")])
def test_a_drain_that_is_no_longer_needed_is_cancelled(home, away):
    rig = Rig(home, split={away: 1})
    rig.fill(home, 600)
    rig.apply()
    rig.edit({home: 1})
    assert rig.apply().status == "converged"
    assert rig.counts() == {home: 1} and not rig.stranded()


def test_a_node_that_becomes_spare_returns_to_service_in_slurm():
    rig = Rig("render", "a", split={"a": 1})
    rig.apply()
    assert rig.counts() == {"a": 1} and not rig.stranded()


def test_idle_nodes_move_in_waves_of_in_flight():
    rig = Rig(*["a"] * 6, split={"render": 6}, guards={"in_flight": 2})
    assert rig.apply().status == "converged"
    assert [(action, len(nodes)) for action, nodes in rig.steps] == [
        ("drain", 2),
        ("remove", 2),
        ("add", 2),
    ] * 3


def test_no_more_than_in_flight_busy_nodes_drain_and_they_block_no_idle_one():
    rig = Rig(*["a"] * 6, split={"render": 6}, guards={"in_flight": 2})
    rig.fill("a", 600, count=4)
    assert states(rig.apply()) == ["done"] * 2 + ["queued"] * 2 + ["waiting"] * 2
    assert states(rig.apply()) == ["queued"] * 2 + ["waiting"] * 2
    assert rig.apply(wait_s=3600).status == "converged"


def test_nodes_that_take_work_after_the_plan_do_not_overrun_in_flight():
    rig = Rig(*["a"] * 6, split={"render": 6}, guards={"in_flight": 2})
    rig.before_step = lambda action, nodes: rig.steps or rig.fill("a", 600, count=6)
    rig.apply()
    assert len(rig.stranded()) == 2


def test_a_node_whose_add_fails_goes_back_and_is_not_tried_again_at_once():
    rig = Rig("render", split={"encode": 1})
    rig.before_step = lambda action, nodes: setattr(
        rig.world.faults, "failing", {("add", "n1")} if len(rig.steps) == 2 else set()
    )
    run = rig.apply()
    assert run.status == "failed"
    assert "it is back in render" in run.outcomes["n1"].detail
    assert rig.counts() == {"render": 1} and not rig.stranded()
    assert not rig.preview().plan.moves
    rig.world.advance(15 * 60)
    assert rig.apply().status == "converged"


def test_a_node_that_can_not_go_back_either_is_said_to_be_out_of_its_group():
    rig = Rig("render", split={"encode": 1})
    rig.world.faults.failing = {("add", "n1")}
    assert "putting it back in render failed too" in rig.apply().outcomes["n1"].detail


def test_allow_backoff_tries_again_at_once():
    rig = Rig("a", split={"render": 1})
    rig.world.faults.failing = {("drain", "n1")}
    assert rig.apply().status == "failed"
    rig.world.faults.failing = set()
    assert rig.apply().status == "waiting"
    assert rig.apply(allow=["backoff"]).status == "converged"


def test_a_step_whose_outcome_is_unknown_is_not_undone_blindly():
    rig = Rig("a", split={"render": 1})
    rig.world.faults.unanswered = {("add", "n1")}
    assert rig.apply().status == "failed"
    rig.world.faults.unanswered = set()
    assert rig.apply().status == "converged"
    assert rig.counts() == {"render": 1} and not rig.harm


def test_no_move_starts_after_max_failures():
    rig = Rig(*["a"] * 6, split={"render": 6}, guards={"in_flight": 1})
    rig.world.faults.failing = {("drain", name) for name in rig.fleet}
    run = rig.apply()
    assert states(run) == ["failed"] * 3 + ["queued"] * 3
    assert any("max_failures" in outcome.detail for outcome in run.outcomes.values())


@pytest.mark.parametrize("at", ["drain", "remove", "add"])
def test_an_administrator_who_drains_a_node_during_its_move_keeps_it(at):
    rig = Rig("render", split={"a": 1})
    rig.before_step = lambda action, nodes: action == at and rig.world.hold("n1", "bad DIMM")
    assert states(rig.apply()) == ["yielded"]
    rig.before_step = lambda action, nodes: None
    rig.apply()
    assert "bad DIMM" in rig.nodes()["n1"].reason and not rig.harm
    rig.world.release("n1")
    assert rig.apply().status == "converged"
    assert rig.counts() == {"a": 1}


def test_a_worker_that_someone_starts_while_the_plan_awaits_an_answer_is_not_overlooked():
    rig = Rig(None, split={"a": 1})

    def at_the_prompt(snapshot):
        rig.world.world.join(rig.world.world.seat("n1", "render"), "render")
        rig.world.advance(300)
        return plan(rig.policy, rig.fleet, snapshot)

    rig.apply(decide=at_the_prompt)
    assert rig.counts() == {"a": 1}


def test_a_worker_that_is_safe_to_stop_is_not_waited_for():
    groups = GROUPS | {"render": {"driver": "systemd", "unit": "r.service", "stop_is_safe": True}}
    rig = Rig("render", split={"a": 1}, groups=groups)
    rig.fill("render", 600)
    assert rig.apply().status == "converged"
    assert [action for action, _ in rig.steps] == ["remove", "add"]


def test_requeue_frees_a_busy_node_for_another_partition():
    groups = {"a": GROUPS["a"] | {"preempt": "requeue"}, "b": GROUPS["b"] | {"sla": "1m"}}
    rig = Rig("a", "a", groups=groups, pools={"main": {"share": "100%", "algorithm": "deadline"}})
    rig.fill("a", 100_000, count=2)
    rig.fill("b", 100)
    rig.apply()
    jobs = sorted((job.group, job.state) for job in rig.world.world.jobs())
    assert jobs == [("a", "pending"), ("a", "running"), ("b", "running")]


def test_a_freeze_stops_a_run_before_its_next_step():
    rig = Rig("a", split={"render": 1})
    rig.before_step = lambda action, nodes: rig.store.set_freeze("incident")
    assert rig.apply().status == "refused"
    assert rig.apply().status == "refused"
    assert len(rig.steps) == 1


def test_a_stop_brings_its_wave_to_rest_and_begins_no_other():
    rig = Rig("a", "a", split={"render": 2}, guards={"in_flight": 1})
    assert states(rig.apply(stopping=lambda: bool(rig.steps))) == ["done", "queued"]
    assert not rig.stranded()


def test_nothing_moves_when_the_state_cannot_be_written():
    rig = Rig("a", split={"render": 1})
    rig.store.full = True
    run = rig.apply()
    assert run.status == "failed" and "No space" in run.errors[0]
    assert not rig.steps


def test_per_hour_counts_the_moves_of_earlier_runs():
    rig = Rig(*["a"] * 5, split={"b": 5}, guards={"per_hour": 2})
    for seconds, moved in [(0, 2), (1800, 2), (1801, 4), (3601, 5)]:
        rig.world.advance(seconds)
        rig.apply()
        assert rig.counts()["b"] == moved


def test_a_scheduler_that_cannot_be_read_holds_back_nodes_that_it_knows_but_may_not_have():
    rig = Rig("a", "a", split={"a": 1})
    rig.apply()
    (spare,) = (name for name, node in rig.nodes().items() if node.group is None)
    groups = {
        "a": GROUPS["a"] | {"nodes": f"fleet:!{spare}"},
        "render": SERVICE | {"unit": "render.service", "nodes": spare},
    }
    rig.edit({"a": 1}, groups=groups)
    rig.apply()
    rig.edit({"a": 1, "render": 1}, groups=groups)
    rig.world.faults.unreadable = {"a"}
    assert rig.apply().status == "failed"
    assert rig.counts() == {"a": 1} and not rig.harm


@pytest.mark.parametrize(
    ("split", "status"), [({"render": 1, "encode": 9}, "waiting"), ({"a": 10}, "refused")]
)
def test_an_edit_during_a_large_switch_is_refused_only_for_what_it_adds(split, status):
    guards = {"max_change": "50%", "in_flight": 1}
    night = {
        "name": "night",
        "when": {"days": "mon", "from": "00:10", "to": "09:00", "timezone": "UTC"},
        "pools": {"main": {"split": {"encode": "100%"}}},
    }
    rig = Rig(*["render"] * 10, split={"render": "100%"}, guards=guards, schedules=[night])
    rig.fill("render", 7200, count=10)
    rig.apply()
    rig.world.advance(900)
    assert rig.apply().status == "waiting"
    edited = night | {"pools": {"main": {"split": {"render": 0} | split}}}
    rig.edit({"render": "100%"}, guards=guards, schedules=[edited])
    assert rig.apply().status == status
