"""Days on end of a simulated site under the real engine, with the world's own node-hours."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import reconciler
from reconciler.documents.journal import Origin
from reconciler.drivers.interface import Context
from reconciler.engine.cluster import Cluster, GatedRunner
from reconciler.engine.pace import Pace
from reconciler.engine.run import Request, converge
from reconciler.engine.store.folder import FolderStore
from reconciler.model.snapshot import Job
from reconciler.planner.plan import plan
from reconciler.simulation.cluster import SimulatedCluster

HOSTS = """
    head
    [cpu]
    c[01:08] simulated_group=batch reconcile_block=spine1/leaf1
    c[09:18] simulated_group=batch reconcile_block=spine1/leaf2
    [public_gpu]
    g[01:04] simulated_group=gpu reconcile_gpus=4 reconcile_block=spine2/leaf3
    [physics_nodes]
    g[05:12] simulated_group=physics reconcile_gpus=8 reconcile_block=spine2/leaf4
    [all:vars]
    ansible_connection=simulated
    reconcile_cpus=8
"""
POLICY = """
    version: 1
    nodes: cpu:public_gpu:physics_nodes
    groups:
      batch: {driver: slurm, controller: head, nodes: cpu, min: 6, sla: 2h}
      render:
        {driver: systemd, unit: r, nodes: cpu, drain: d, undrain: u, busy: b, drained: none,
         min: 2, sla: 1h, demand: {host: head, command: queue}}
      gpu: {driver: slurm, controller: head, nodes: "public_gpu:physics_nodes", min: 2}
      physics:
        {driver: slurm, controller: head, nodes: physics_nodes, owns: physics_nodes,
         exclusive: true}
    pools:
      cpus: {nodes: cpu, share: 100%, algorithm: deadline}
      gpus: {nodes: "public_gpu:physics_nodes", share: 100%, algorithm: deadline}
"""
JOBS_AN_HOUR = {"batch": 1.7, "render": 1.0, "gpu": 0.9, "physics": 0.5}


class Days:
    """It begins on the hour, `days` ago, in a site whose commands then see what it has done."""

    def __init__(self, site, days, seed=0):
        loaded = reconciler.load_site(site.inventory(HOSTS, "campus.ini"), site.policy(POLICY))
        self.policy, self.fleet = loaded.policy, loaded.fleet
        hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        self.start = hour - timedelta(days=days)
        self.folder = site.folder / ".simulated/campus.ini"
        self.cluster = SimulatedCluster.open(self.policy, self.fleet, self.folder, self.start)
        self.node_s, self.gpu_s, self.busy_s = Counter(), Counter(), Counter()
        """By group and owner."""
        self._dice, self._jobs = random.Random(seed), 1000

    def apply(self):
        runner = GatedRunner(None)
        context = Context(runner, self.fleet, {})
        drivers = self.cluster.drivers(context)
        store = FolderStore(self.folder, on_release=lambda: None)
        cluster = Cluster(
            self.policy,
            self.fleet,
            drivers,
            runner,
            store,
            self.cluster,
            simulated=True,
            fences=context.fences,
        )
        request = Request(partial(plan, self.policy, self.fleet), whole=True)
        return converge(cluster, request, Origin("test"), Pace())

    def watch(self, hours, every_s=600):
        self.apply()
        for _ in range(int(hours * 3600 // every_s)):
            self._live(every_s)
            self.apply()
        self.cluster.save()

    def _live(self, seconds):
        world, owners, dice = self.cluster.world, self.policy.owners(), self._dice
        end = world.now + seconds
        while world.now < end:
            step = min(world.next_event, end) - world.now
            for name, seats in world.seats.items():
                seat = next((each for each in seats.values() if each.group), None)
                key = seat and seat.group, owners.get(name)
                self.node_s[key] += step
                self.gpu_s[key] += step * (self.fleet[name].gpus or 0)
                self.busy_s[key] += step * bool(seat and seat.tasks and not seat.drained)
            self.cluster.advance(step)
        for group, rate in JOBS_AN_HOUR.items():
            if dice.random() < rate * seconds / 3600:
                self._jobs += 1
                user, count = f"u{dice.randrange(9)}", dice.randrange(1, 5)
                runtime_s = dice.randrange(1800, 4 * 3600)
                job = Job(
                    str(self._jobs), group, "pending", user, count, cpus=8, runtime_s=runtime_s
                )
                self.cluster.submit(job)
