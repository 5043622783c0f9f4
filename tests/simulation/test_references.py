"""References, scavengers and warnings, on cases worked out on paper."""

from dataclasses import replace

import pytest

from reconciler.model.backtest import SCAVENGER, Autoscaler
from reconciler.model.errors import InputError
from reconciler.model.policy import Loans
from reconciler.report.simulation.rows import preamble
from reconciler.simulation.backtest import Bench, Timing, backtest
from reconciler.simulation.scores import fates
from reconciler.simulation.traces.records import Record, Trace
from reconciler.simulation.workload import Selection
from tests.support.simulation import START, arrivals_of, fleet_of, policy_of, service, slurm


def site(*members, a=None, b=None, kinds=(slurm, slurm), cpus=1, **settings):
    fleet = fleet_of(*members, cpus=cpus)
    groups = kinds[0]("a", fleet, **a or {}), kinds[1]("b", fleet, **b or {})
    return policy_of(fleet, *groups, **settings), fleet


def waits(policy, fleet, jobs, replay=None):
    arrivals = arrivals_of(*jobs)
    bench = Bench(policy, fleet, arrivals)
    history = replay(bench) if replay else bench.under("", policy, fleet, Timing())
    return [fate.wait_s for fate in fates(arrivals, history, bench.slas)]


def compared(candidate, *jobs, members=None, **selection):
    """Each job is (seconds after START, partition, run time), and then perhaps more of a Record."""
    records = [
        Record(str(n), START.timestamp() + after, runtime_s, 1, "u", partition, **dict(*more))
        for n, (after, partition, runtime_s, *more) in enumerate(jobs)
    ]
    return backtest(
        Trace("t", records), {"p": candidate}, Selection(**selection), Timing(), members
    )


def test_a_job_is_late_by_its_start_however_long_it_runs():
    results = compared(
        site("a", a={"sla_s": 100}), (0, "a", 5000), (4900, "a", 1), (4900, "a", 1)
    ).results
    assert (results["p"].scores.mean_wait_s, results["p"].scores.missed_deadlines) == (67, 1)


def test_a_snapshot_says_where_policies_begin_and_where_current_stays():
    jobs = [(0, "b", 1000)] * 2
    results = compared(site("a", "a"), *jobs, members={"n1": "a", "n2": "b", "n9": "b"}).results
    assert (results["p"].scores.p95_wait_s, results["p"].traffic.moves) == (300, 1)
    assert (results["current"].scores.p95_wait_s, results["current"].traffic.moves) == (1000, 0)
    assert "current" not in compared(site(None, None), *jobs).results


def test_actual_is_shown_only_where_it_is_of_the_same_jobs_at_the_same_times():
    jobs = (0, "a", 10, {"waited_s": 30}), (5, "a", 10, {"waited_s": 90})
    assert compared(site("a"), *jobs).results["actual"].scores.mean_wait_s == 60
    for outcome in (compared(site("a"), *jobs, load=2), compared(site("a"), *jobs, (9, "a", 1))):
        assert "actual" not in outcome.results and "actual is left out" in outcome.notes[0]


@pytest.mark.parametrize("kinds", [(slurm, slurm), (slurm, service), (service, slurm)])
def test_threshold_gives_an_idle_node_to_the_oldest_job_and_takes_no_busy_one(kinds):
    # The node is free at 100, leaves at 120 and is ready at 240.
    jobs = (0, "a", 1, 100), (10, "b", 1, 50), (250, "a", 1, 10)
    found = waits(*site("a", kinds=kinds), jobs, lambda bench: bench.threshold(Timing())[1])
    assert found == [0, 230, 170]


def test_threshold_moves_one_node_for_jobs_that_can_share_it():
    policy, fleet = site("a", "a", cpus=4)
    _, history = Bench(policy, fleet, arrivals_of(*[(0, "b", 1, 900)] * 4)).threshold(Timing())
    assert (len(history.moves), history.lost_node_s["b"], history.wait_s) == (1, 120, 480)


def test_threshold_learns_to_leave_a_node_that_is_wanted_again_at_once():
    jobs = [(100 * n, "a", 1, 50) for n in range(20)] + [(10, "b", 1, 600)]
    policy, fleet = site("a")
    bench = Bench(policy, fleet, sorted(arrivals_of(*jobs), key=lambda each: each.time))
    assert bench.threshold(Timing())[0] == Autoscaler(idle_s=120, gathers=False)


def test_the_fixed_split_gives_gpu_nodes_to_the_work_that_needs_them():
    fleet = fleet_of(*[None] * 12, cpus=32)
    fleet |= {name: replace(fleet[name], gpus=4) for name in ("n1", "n2", "n3", "n4")}
    policy = policy_of(fleet, slurm("cpu", fleet), slurm("gpu", fleet))
    jobs = [(0, "cpu", 1, 1000, {"cpus": 32})] * 8 + [(0, "gpu", 1, 1000, {"gpus": 4})] * 4
    bench = Bench(policy, fleet, arrivals_of(*jobs))
    assert {name for name, group in bench.split.items() if group == "gpu"} == {
        "n1",
        "n2",
        "n3",
        "n4",
    }
    scores = bench.score(bench.fixed(), policy, fleet).scores
    assert (scores.mean_wait_s, scores.gpu_utilisation) == (0, 1)


def test_a_scavenger_fills_the_room_that_is_left_and_starts_again_when_it_is_needed():
    jobs = (0, "a", 1, 500), (0, SCAVENGER, 1, 1000), (100, "a", 1, 50)
    assert waits(*site("a", cpus=2), jobs) == [0, 150, 0]
    assert waits(*site("a", cpus=2), jobs, Bench.merged) == [0, 150, 0]


def test_a_scavenger_is_no_demand_and_keeps_off_a_services_nodes():
    found = waits(*site("b", kinds=(slurm, service)), [(0, SCAVENGER, 1, 9), (50, "b", 1, 10)])
    assert found == [60, 0]


def test_a_drain_waits_for_a_scavenger_unless_the_group_requeues():
    jobs = (0, SCAVENGER, 1, 1000), (10, "b", 1, 100)
    for requeue, wait_s in ((False, 1130), (True, 170)):
        urgent = site("a", a={"requeue": requeue}, b={"sla_s": 600}, kinds=(slurm, service))
        assert waits(*urgent, jobs)[1] == wait_s


def test_an_owner_lends_a_node_that_only_a_scavenger_uses():
    owner = {"owns": frozenset({"n1"}), "loans": Loans(after_s=300)}
    assert waits(*site("a", a=owner), [(0, SCAVENGER, 1, 9000), (600, "b", 1, 100)])[1] < 600


def test_another_system_borrows_a_scavenged_node_only_from_an_owner_that_requeues():
    for requeue in (False, True):
        owner = {"owns": frozenset({"n1"}), "loans": Loans(after_s=300), "requeue": requeue}
        lending = site("a", a=owner, kinds=(slurm, service))
        wait_s = waits(*lending, [(0, SCAVENGER, 1, 9000), (600, "b", 1, 100)])[1]
        assert wait_s < 600 if requeue else wait_s > 8400


def test_scavengers_are_scored_apart_and_must_be_in_the_trace():
    jobs = (0, "a", 100), (0, "idle", 100)
    result = compared(site("a"), *jobs, scavengers=["idle"]).results["p"]
    assert (result.scores.jobs, result.scores.mean_wait_s, result.scores.utilisation) == (1, 0, 1)
    assert result.groups[SCAVENGER].mean_wait_s == 100
    with pytest.raises(InputError, match='Did you mean "idle"'):
        compared(site("a"), *jobs, scavengers=["idel"])


def test_a_group_and_an_owner_that_wait_longer_than_they_would_alone_are_named():
    owner = {"owns": frozenset({"n1"}), "loans": Loans(after_s=0)}
    lending = site("a", "b", a=owner, kinds=(service, service))
    outcome = compared(lending, (0, "b", 9000), (0, "b", 5000), (600, "a", 100))
    worse = [(each.group, each.than, each.was) for each in outcome.results["p"].worse]
    assert worse == [("a", "current", 0), ("a", None, 0)]
    assert not compared(lending, (0, "b", 900), (600, "a", 100)).results["p"].worse


def test_moves_take_what_the_first_policy_states_under_every_policy_and_reference():
    records = [Record("1", START.timestamp(), 100, 1, "u", "b")]
    sites = {"slow": site("a", b={"move_s": 900}), "free": site("a", b={"move_s": 0})}
    sites["silent"] = site("a")

    def replayed(timing):
        outcome = backtest(Trace("t", records), sites, Selection(), timing)
        found = {outcome.results[name].scores.mean_wait_s for name in (*sites, "threshold")}
        return found, outcome.move_s, outcome.move_s_into, preamble(outcome)[1].split(" takes ")[1]

    assert replayed(Timing()) == ({900}, 120, {"b": 900}, "15 min into b, and otherwise 2 min.")
    assert replayed(Timing(move_s=300)) == ({300}, 300, {}, "5 min.")


def test_beside_a_given_move_time_a_stated_one_only_guides_the_planner():
    records = [Record(str(n), START.timestamp(), 100, 1, "u", "b", limit_s=100) for n in range(2)]
    sites = {"eager": site("a", "b", b={"move_s": 0}), "measured": site("a", "b")}
    results = backtest(Trace("t", records), sites, Selection(), Timing(move_s=900)).results
    assert [results[name].traffic.moves for name in sites] == [1, 0]
    assert results["eager"].traffic.lost_node_s > 0
