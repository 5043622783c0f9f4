"""One scenario, on real Slurm and in the simulator."""

from functools import partial

from reconciler.cli.options import Options
from reconciler.cli.site import load_site
from reconciler.simulation.backtest import Bench, Timing
from tests.lab.base import until
from tests.support.simulation import START, arrivals_of
from tests.support.slurm import HOSTS, partitions

CYCLE_S = 60
WHOLE_NODE = {"cpus": 8, "memory_mib": 800, "user": "root"}
JOBS = arrivals_of(
    (0, "a", 1, 400, WHOLE_NODE),
    (0, "b", 6, 90, WHOLE_NODE),
    (70, "a", 4, 150, WHOLE_NODE),
    (200, "b", 2, 200, WHOLE_NODE),
    (310, "b", 4, 30, WHOLE_NODE),
)
HARDWARE = """
[compute:vars]
reconcile_cpus=8
reconcile_memory=16000
[first]
n[1:4] simulated_group=a
[second]
n[5:8] simulated_group=b
"""


def test_real_slurm_and_the_simulator_make_the_same_moves(site, slurm):
    inventory = site.inventory(HOSTS + HARDWARE)
    # The real clock doesn't keep the scenario's time, so nothing may depend on it.
    policy = site.policy(partitions(None, move_time="0s") | {"guards": {"min_stay": "0s"}})
    loaded = load_site(Options((inventory,), policy))
    bench = Bench(loaded.policy, loaded.fleet, JOBS)
    history = bench.under("", loaded.policy, loaded.fleet, Timing(CYCLE_S, move_s=0))
    ends = history.ends
    starts = {each.job.id: ends[each.job.id] - each.runtime_s for each in JOBS}
    submitted, moves = {}, []

    def considered(job):
        return slurm.job(job) == "RUNNING" or slurm.job(job, "Reason") != "None"

    cycles = range(int(START.timestamp()), int(max(ends.values())), CYCLE_S)
    for now in sorted({*cycles, *ends.values(), *(each.time for each in JOBS)}):
        for job in (job for job, end in ends.items() if end == now):
            slurm.finish(submitted[job])
        for job in (each.job for each in JOBS if each.time == now):
            submitted[job.id] = slurm.submit("-p", job.group, f"-N{job.nodes}", "--exclusive")
            until(partial(considered, submitted[job.id]))
        if now in cycles:
            moves += [(now, m["node"], m["from"], m["to"]) for m in site.apply()["moves"]]
        for job in (job for job, start in starts.items() if start == now):
            slurm.wait_for(submitted[job], "RUNNING")

    assert sorted(moves) == sorted(history.moves)
    assert {(source, destination) for *_, source, destination in moves} == {("a", "b"), ("b", "a")}
