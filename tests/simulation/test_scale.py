from reconciler.model.scale import Prometheus, Scale
from reconciler.simulation.backtest import Bench, Timing
from tests.support.simulation import START, arrivals_of, fleet_of, policy_of, service, slurm


def test_a_replay_scales_on_the_groups_tasks_and_skips_no_cycle_that_matters():
    fleet = fleet_of(*["batch"] * 4)
    scale = Scale(Prometheus("http://prom", "up"), per_node=2, cooldown_s=600)
    policy = policy_of(fleet, slurm("batch", fleet), service("ci", fleet, scale=scale))
    jobs = arrivals_of(*[(0, "ci", 1, 900)] * 6, (9000, "batch", 1, 10))
    bench = Bench(policy, fleet, jobs)
    quick, thorough = (bench.under("", policy, fleet, Timing(skip=s)) for s in (True, False))
    assert (quick.moves, quick.ends) == (thorough.moves, thorough.ends)
    sizes = [(time - START.timestamp(), size) for time, size in quick.nodes["ci"]]
    # The second round of tasks ends at 1920, 2040 and 2160 s. The first to leave awaits its own.
    assert sizes == [(0, 3), (1920, 2), (1920 + 600, 1), (2160 + 600, 0)]
