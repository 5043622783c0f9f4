"""What must hold of a replay for any workload."""

import random
from dataclasses import replace
from fractions import Fraction
from unittest.mock import patch

import pytest

from reconciler.documents.journal import Origin
from reconciler.drivers.interface import Context
from reconciler.engine.cluster import Cluster, GatedRunner
from reconciler.engine.pace import Pace
from reconciler.engine.run import Request, converge
from reconciler.engine.store.folder import FolderStore
from reconciler.model.policy import Amount
from reconciler.planner.plan import plan
from reconciler.simulation.backtest import Bench, Timing
from reconciler.simulation.cluster import SimulatedCluster
from tests.support.simulation import START, arrivals_of, fleet_of, policy_of, service, slurm


def random_site(seed):
    dice = random.Random(seed)
    fleet = fleet_of(*"aaabbbcc", cpus=2)
    groups = [
        dice.choice([slurm, slurm, service])(
            name,
            fleet,
            min=dice.choice([0, 1]),
            sla_s=dice.choice([600, 3600, 86400]),
            idle_timeout_s=dice.choice([None, None, None, 400]),
            requeue=dice.random() < 0.15,
            exclusive=dice.random() < 0.15,
        )
        for name in "abc"
    ]
    policy = policy_of(
        fleet,
        *groups,
        algorithm=dice.choice(["deadline", "deadline", "fair_share", "weighted"]),
        min_stay=dice.choice([0, 300]),
        per_hour=dice.choice([None, None, 10]),
        max_change=None,
    )
    if dice.random() < 0.5:
        main = replace(
            policy.pools["main"], algorithm="deadline", share=Amount("percent", Fraction(70))
        )
        fair = replace(
            main, name="fair", algorithm="fair_share", share=Amount("percent", Fraction(30))
        )
        policy = replace(policy, pools={"main": main, "fair": fair})
    jobs, time = [], 1
    for _ in range(25):
        runtime_s = 2 * dice.randint(5, 400)
        more = {
            "user": f"u{dice.randint(1, 4)}",
            "cpus": dice.choice([1, 2]),
            "runtime_s": dice.choice([0, 2 * runtime_s]),
        }
        jobs.append((time, dice.choice("abc"), dice.choice([1, 1, 2, 4]), runtime_s, more))
        time += 2 * dice.choice([0, 10, 40, 300])
    return policy, fleet, arrivals_of((0, "a", 1, 1), *jobs)


@pytest.mark.parametrize("seed", range(12))
def test_skipping_cycles_changes_nothing_but_the_number_of_plans(seed):
    policy, fleet, jobs = random_site(seed)
    bench = Bench(policy, fleet, jobs)
    quick, thorough = (bench.under("", policy, fleet, Timing(skip=s)) for s in (True, False))
    assert (quick.moves, quick.ends) == (thorough.moves, thorough.ends)
    assert len(quick.ends) == len(jobs)
    assert quick.plans < thorough.plans


@pytest.mark.parametrize("seed", range(8))
def test_the_engine_makes_the_same_moves_as_a_replay_and_does_no_harm(seed, tmp_path):
    policy, fleet, jobs = random_site(seed)
    # The engine's simulated moves take no time.
    policy = replace(policy, groups={n: replace(g, move_s=0) for n, g in policy.groups.items()})
    history = Bench(policy, fleet, jobs).under("", policy, fleet, Timing(move_s=0))
    simulated = SimulatedCluster.open(policy, fleet, None, START)
    world, runner, ends = simulated.world, GatedRunner(None), {}
    world.on_end = lambda task: ends.update({task.job.id: world.now})
    drivers = simulated.drivers(Context(runner, fleet, {}))
    store = FolderStore(tmp_path, on_release=lambda: None)
    cluster = Cluster(policy, fleet, drivers, runner, store, simulated, simulated=True)
    request = Request(lambda snapshot: plan(policy, fleet, snapshot), True, ())

    def cycle():
        # A replay's moves are simultaneous, so here too no job may start between two steps.
        with patch.object(world, "run_until"):
            run = converge(cluster, request, Origin("a test"), Pace())
        simulated.advance(0)
        done = (move for move in run.plan.moves if run.outcomes[move.node].state == "done")
        return [(world.now, move.node, move.source, move.destination) for move in done]

    cycle()
    moves, cycles = [], range(int(world.now), int(max(history.ends.values())) + 1, 60)
    for now in sorted({*cycles, *(each.time for each in jobs), max(history.ends.values())}):
        # What ends and what arrives at one moment is scheduled together.
        world.run_until(max(now - 0.5, world.now))
        world.pass_to(now)
        for each in jobs:
            if each.time == now:
                world.submit(each.job, each.runtime_s)
        world.run_until(now)
        if now in cycles:
            moves += cycle()
    assert (sorted(moves), ends, world.harm) == (sorted(history.moves), history.ends, [])
