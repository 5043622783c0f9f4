"""Small simulated sites, built without files."""

from datetime import UTC, datetime
from fractions import Fraction

from reconciler.drivers.interface import Context
from reconciler.drivers.services.spec import Hooks
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.drivers.systemd.spec import SystemdSpec
from reconciler.model.fleet import Node
from reconciler.model.policy import Amount, Group, Guards, Policy, Pool
from reconciler.model.snapshot import Job
from reconciler.simulation.cluster import SimulatedCluster
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import moment

START = datetime(2027, 1, 4, tzinfo=UTC)


def fleet_of(*groups, cpus=1):
    """Nodes n1, n2 and so on, each beginning in its group, or spare for None."""
    return {
        f"n{number}": Node(f"n{number}", cpus=cpus, vars={"simulated_group": group})
        for number, group in enumerate(groups, 1)
    }


def slurm(name, fleet, **settings):
    return Group(name, SlurmSpec(("head",), name), frozenset(fleet), **settings)


def service(name, fleet, stop_is_safe=False, **settings):
    return Group(name, SystemdSpec(name, Hooks(stop_is_safe)), frozenset(fleet), **settings)


def policy_of(fleet, *groups, algorithm="deadline", split=None, **guards):
    by_name = {group.name: group for group in groups}
    counts = {name: Amount("count", Fraction(count)) for name, count in (split or {}).items()}
    pool = Pool(
        "main",
        Amount("percent", Fraction(100)),
        "static" if split else algorithm,
        tuple(by_name),
        frozenset(fleet),
        counts,
    )
    return Policy(by_name, {"main": pool}, guards=Guards(**guards))


def cluster_of(fleet, *groups, folder=None):
    return SimulatedCluster.open(policy_of(fleet, *groups), fleet, folder, START)


def driver_of(cluster, group):
    drivers = cluster.drivers(Context(None, cluster.world.fleet, {}))
    return next(driver for driver in drivers if group in driver.groups)


def arrivals_of(*jobs):
    """Each is (seconds after START, group, nodes, run time), and then perhaps more of a Job."""
    arrivals = []
    for number, (after, group, nodes, runtime_s, *more) in enumerate(jobs, 1):
        time = START.timestamp() + after
        settings = {"user": "u1", "nodes": nodes, "submitted": moment(time)} | dict(*more)
        arrivals.append(Arrival(time, Job(str(number), group, "pending", **settings), runtime_s))
    return arrivals
