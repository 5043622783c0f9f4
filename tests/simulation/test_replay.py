"""Small cases worked out on paper. Nodes have one CPU, a cycle is 60 s and a move 120 s."""

from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.model.policy import Amount, Dated, Schedule
from reconciler.simulation import cycles
from reconciler.simulation.backtest import Bench, Timing
from reconciler.simulation.scores import fates
from tests.support.engine import Rig, window
from tests.support.simulation import START, arrivals_of, fleet_of, policy_of, service, slurm


def waits(bench, arrivals, history):
    return [fate.wait_s for fate in fates(arrivals, history, bench.slas)]


def merged_waits(nodes, *jobs, cpus=1):
    fleet, arrivals = fleet_of(*["a"] * nodes, cpus=cpus), arrivals_of(*jobs)
    bench = Bench(policy_of(fleet, slurm("a", fleet)), fleet, arrivals)
    return waits(bench, arrivals, bench.merged())


def replayed(policy, fleet, *jobs):
    """Each job's wait, and the result."""
    arrivals = arrivals_of(*jobs)
    bench = Bench(policy, fleet, arrivals)
    history = bench.under("", policy, fleet, Timing())
    return waits(bench, arrivals, history), bench.score(history, policy, fleet)


def two_groups(kind, *members, a=None, b=None, **settings):
    fleet = fleet_of(*members)
    groups = kind("a", fleet, **a or {}), kind("b", fleet, **b or {})
    return policy_of(fleet, *groups, **settings), fleet


def test_a_short_job_backfills_and_a_long_one_does_not_delay_the_wide_job():
    first, wide, long, short = (0, "a", 1, 100), (1, "a", 2, 50), (2, "a", 1, 200), (3, "a", 1, 97)
    assert merged_waits(2, first, wide, long, short) == [0, 99, 148, 0]


def test_a_long_job_backfills_on_a_node_that_the_wide_job_will_not_need():
    assert merged_waits(4, (0, "a", 2, 100), (1, "a", 3, 50), (2, "a", 1, 999)) == [0, 99, 0]


def test_backfilling_goes_by_the_limit_and_not_by_the_true_run_time():
    cautious = (2, "a", 1, 10, {"runtime_s": 500})
    assert merged_waits(2, (0, "a", 1, 100), (1, "a", 2, 50), cautious) == [0, 99, 148]


def test_jobs_share_a_node_by_cpu():
    jobs = [(0, "a", 1, 100, {"cpus": cpus}) for cpus in (3, 1, 2)]
    assert merged_waits(1, *jobs, cpus=4) == [0, 0, 100]


@pytest.mark.parametrize("kind", [slurm, service])
def test_a_job_waits_for_the_next_cycle_and_then_for_the_move(kind):
    # The second job arrives at 10, is seen at 60, and has its node at 180.
    found, result = replayed(*two_groups(kind, "a", "a"), (0, "a", 1, 1000), (10, "b", 1, 500))
    assert found == [0, 170]
    assert (result.traffic.moves, result.traffic.lost_node_s) == (1, 120)
    assert result.traffic_into["b"] == result.traffic
    assert result.scores.utilisation == 1500 / (2 * 1000)
    assert (result.scores.mean_wait_s, result.scores.p95_wait_s) == (85, 170)
    assert result.scores.bounded_slowdown == (1 + 670 / 500) / 2
    assert sum(result.timeline.queued["b"]) * result.timeline.step_s == pytest.approx(170)
    assert sum(result.timeline.nodes["b"]) * result.timeline.step_s == pytest.approx(940)


def test_min_stay_holds_a_node_that_has_just_arrived():
    # The node is ready in b at 120, may leave at 720, and is ready in a at 840.
    site = two_groups(slurm, "a", min_stay=600)
    assert replayed(*site, (0, "b", 1, 10), (200, "a", 1, 10))[0] == [120, 640]


def test_a_busy_node_is_drained_and_leaves_at_the_first_cycle_after_its_work():
    # Drained at 60, empty at 1000, gone at 1020 and ready at 1140.
    site = two_groups(service, "a", b={"sla_s": 600})
    found, result = replayed(*site, (0, "a", 1, 1000), (10, "b", 1, 100))
    assert found == [0, 1130]
    assert (result.traffic.lost_node_s, result.scores.missed_deadlines) == (20 + 120, 1)


@pytest.mark.parametrize("kind", [slurm, service])
def test_a_requeued_job_loses_its_first_run(kind):
    # Requeued at 60. The urgent job runs from 180 to 280, and the node is back at 420.
    site = two_groups(kind, "a", a={"requeue": True}, b={"sla_s": 600}, min_stay=0)
    assert replayed(*site, (0, "a", 1, 1000), (10, "b", 1, 100))[0] == [420, 170]


def test_in_flight_makes_idle_nodes_move_in_turn():
    site = two_groups(service, "a", "a", "a", in_flight=Amount("count", 1))
    assert replayed(*site, *[(0, "b", 1, 1000)] * 3)[0] == [120, 240, 360]


def test_per_hour_holds_a_move_back_for_an_hour():
    site = two_groups(slurm, "a", "a", per_hour=1)
    assert replayed(*site, (0, "b", 1, 9000), (0, "b", 1, 10))[0] == [120, 3720]


def test_a_schedule_moves_nodes_while_nothing_else_happens():
    policy, fleet = two_groups(slurm, "a", split={"a": 1, "b": 0})
    night, _ = two_groups(slurm, "a", split={"a": 0, "b": 1})
    when = Dated(START + timedelta(hours=5), START + timedelta(hours=6))
    policy = replace(policy, schedules=(Schedule("night", when, night.pools, night.groups),))
    assert replayed(policy, fleet, (0, "b", 1, 10))[0] == [5 * 3600 + 120]


def test_a_job_that_never_gets_its_nodes_counts_as_late_and_waiting():
    site = two_groups(slurm, None, None, split={"a": 1, "b": 1}, per_hour=1)
    found, result = replayed(*site, (0, "a", 2, 10), (5, "a", 1, 95))
    assert found == [100, 0]
    assert (result.scores.never_started, result.scores.missed_deadlines) == (1, 1)
    assert result.traffic.moves == 0


def test_fairness_is_jains_index_of_the_users_slowdowns():
    site = two_groups(slurm, "a", split={"a": 1})
    _, result = replayed(*site, (0, "a", 1, 200), (0, "a", 1, 100, {"user": "u2"}))
    assert [each.bounded_slowdown for each in result.users.values()] == [1, 3]
    assert result.scores.fairness == (1 + 3) ** 2 / (2 * (1 + 9))


def test_the_fixed_split_follows_the_work_but_fits_each_widest_job():
    fleet = fleet_of(*[None] * 10)
    policy = policy_of(fleet, *(slurm(name, fleet) for name in "abc"))
    jobs = arrivals_of((0, "a", 1, 2000), (0, "b", 1, 1000), (0, "c", 4, 1))
    assert sorted(Bench(policy, fleet, jobs).split.values()) == [*"aaaabbcccc"]


def test_both_references_keep_jobs_to_the_nodes_that_may_join_their_group():
    fleet = fleet_of(None, None, None)
    policy = policy_of(fleet, slurm("a", ["n3"]), slurm("b", fleet))
    jobs = arrivals_of((0, "a", 1, 100), (0, "a", 1, 100), (0, "b", 1, 1))
    bench = Bench(policy, fleet, jobs)
    assert waits(bench, jobs, bench.merged()) == waits(bench, jobs, bench.fixed()) == [0, 100, 0]


def test_the_planner_sees_neither_true_run_times_nor_future_arrivals(monkeypatch):
    seen, decide = [], cycles.decide

    def spy(policy, fleet, snapshot):
        seen.extend((job.runtime_s, job.submitted <= snapshot.time) for job in snapshot.jobs)
        return decide(policy, fleet, snapshot)

    monkeypatch.setattr(cycles, "decide", spy)
    replayed(*two_groups(slurm, "a"), (0, "b", 1, 777), (500, "a", 1, 333, {"runtime_s": 900}))
    assert set(seen) == {(0, True), (900, True)}


def test_a_replay_of_a_prepared_schedule_is_on_time_and_skips_no_cycle_that_matters():
    rig = Rig(*"aaaa", schedules=[window({"a": "rest", "render": 2}, "02:00", "04:00", "90m")])
    jobs = [
        (60 * n, "a", 1, 1500, {"cpus": 4, "runtime_s": 1800 + n % 2 * 3600}) for n in range(40)
    ]
    jobs += [(7200, "render", 1, 900, {"cpus": 4, "runtime_s": 900})] * 14
    bench = Bench(rig.policy, rig.fleet, arrivals_of(*jobs))
    quick, slow = (
        bench.under("policy", rig.policy, rig.fleet, Timing(300, skip=skip))
        for skip in (True, False)
    )
    assert [each.on_time for each in quick.switched] == [True] * 4
    assert (quick.ends, quick.moves) == (slow.ends, slow.moves)
