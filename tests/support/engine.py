"""The real engine and planner on the simulated cluster, with a store that can fail on cue."""

import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from reconciler.config.inventory import load_inventory
from reconciler.config.policy import load_policy
from reconciler.documents.journal import Origin
from reconciler.drivers.interface import Context, Driver
from reconciler.engine.cluster import Cluster, GatedRunner
from reconciler.engine.pace import Pace
from reconciler.engine.run import Request, converge, preview, snapshot_of
from reconciler.engine.store import FREEZE, JOURNAL, OUTBOX, Lock, Store
from reconciler.model.errors import FailedError
from reconciler.model.snapshot import Job
from reconciler.planner.plan import plan
from reconciler.simulation.cluster import SimulatedCluster

SLURM = {"driver": "slurm", "controller": "head", "min": 0}
SERVICE = {
    "driver": "systemd",
    "drain": "pause",
    "undrain": "resume",
    "busy": "busy",
    "drained": "none",
}
GROUPS = {
    "a": SLURM,
    "b": SLURM,
    "render": SERVICE | {"unit": "render.service"},
    "encode": SERVICE | {"unit": "encode.service"},
}


def window(split=None, start="07:00", end="19:00", prepare="8h", name="day", **changes):
    when = {"from": start, "to": end, "timezone": "UTC"}
    pools = {"pools": {"main": {"split": split}}} if split else {}
    return {"name": name, "when": when, "prepare": prepare, **pools, **changes}


class Killed(BaseException):
    """Stands for SIGKILL: no handler of the product catches it."""


class Fuse:
    """Counts the instants just before and after each write, and kills the run at one of them."""

    def __init__(self):
        self.left = None

    @contextmanager
    def write(self):
        self._tick()
        yield
        self._tick()

    def _tick(self):
        if self.left is not None:
            self.left -= 1
            if self.left < 0:
                raise Killed


class MemoryStore(Store, Lock):
    def __init__(self, fuse):
        self.files, self.fuse, self.full = {}, fuse, False

    def where(self, name):
        return name

    def read(self, names):
        return [self.files.get(name) for name in names]

    def journal_sizes(self):
        return {name: len(data) for name, data in self.files.items() if name.startswith(JOURNAL)}

    def set_freeze(self, reason):
        self.files[FREEZE] = reason and reason.encode()

    def add_to_outbox(self, data):
        self.append(OUTBOX, data)

    @contextmanager
    def lock(self, holder):
        yield self

    @property
    def frozen(self):
        return bool(self.files.get(FREEZE))

    def held(self):
        return True

    def put(self, name, data):
        if self.full:
            raise FailedError("No space left on device")
        with self.fuse.write():
            self.files[name] = data

    def append(self, name, data):
        self.put(name, self.files.get(name, b"") + data)

    def delete(self, name):
        del self.files[name]


class Watched(Driver):
    """A simulated driver whose steps are logged. As with real services, its drains don't show."""

    def __init__(self, inner, rig):
        super().__init__(list(inner.groups.values()), inner.context)
        self.inner, self.rig = inner, rig
        self.hosts_spares = self.shows_drains = inner.hosts_spares

    def observe(self, nodes, answers, *, queue):
        self.rig.readings[self] += 1
        seen = self.inner.observe(nodes, answers, queue=queue)
        return replace(seen, nodes=self._blurred(seen.nodes))

    def drain(self, moves):
        return self._step("drain", moves)

    def remove(self, moves):
        return self._step("remove", moves)

    def add(self, moves):
        return self._step("add", moves)

    def evict(self, moves):
        return self._step("evict", moves)

    def stop(self, moves):
        return self._step("stop", moves)

    def cut_off(self, moves):
        return self._step("cut_off", moves)

    def _step(self, action, moves):
        nodes = [move.node for move in moves]
        self.rig.before_step(action, nodes)
        with self.rig.fuse.write():
            self.rig.steps.append((action, nodes))
            seen = getattr(self.inner, action)(moves)
        return self._blurred(seen, just_drained=action == "drain")

    def _blurred(self, sightings, just_drained=False):
        out = self.rig.opted_out & sightings.keys()
        sightings = sightings | {name: replace(sightings[name], opted_out=True) for name in out}
        if self.shows_drains:
            return sightings
        return {
            name: replace(each, drained=False, open=bool(each.groups) and not just_drained)
            for name, each in sightings.items()
        }


@cache
def _loaded(inventory, policy):
    with tempfile.TemporaryDirectory() as name:
        hosts, rules = Path(name, "hosts.ini"), Path(name, "policy.yaml")
        hosts.write_text(inventory)
        rules.write_text(policy)
        return load_policy(rules, load_inventory([hosts]))


class Rig:
    """Nodes n1, n2 and so on, which start in the groups given."""

    def __init__(self, *homes, **settings):
        self.homes = {f"n{i}": home for i, home in enumerate(homes, start=1)}
        self.fuse, self.steps, self.world = Fuse(), [], None
        self.store, self.opted_out = MemoryStore(self.fuse), set()
        self.before_step, self.readings = lambda action, nodes: None, Counter()
        self.edit(**settings)

    def edit(self, split=None, *, groups=GROUPS, pools=None, guards=(), variables=(), **sections):
        static = {"main": {"share": "100%", "algorithm": "static", "split": split or {"a": "rest"}}}
        policy = {
            "version": 1,
            "nodes": "fleet",
            "groups": groups,
            "pools": pools or static,
            "guards": {"max_change": "100%", "in_flight": "100%", **dict(guards)},
            **sections,
        }
        hosts = (
            f"{name} {f'simulated_group={home}' if home else ''} {dict(variables).get(name, '')}"
            for name, home in self.homes.items()
        )
        inventory = "\n".join(["head", "[fleet]", *hosts, "[fleet:vars]", "reconcile_cpus=4"])
        self.policy, self.fleet = _loaded(inventory, json.dumps(policy))
        start = datetime(2027, 1, 4, tzinfo=UTC)
        self.world = self.world or SimulatedCluster.open(self.policy, self.fleet, None, start)
        self.world.world.adopt(self.policy, self.fleet)

    @property
    def cluster(self):
        runner = GatedRunner(None)
        inner = self.world.drivers(Context(runner, self.fleet, {}))
        drivers = [Watched(driver, self) for driver in inner]
        steps = self.world.steps()
        return Cluster(
            self.policy, self.fleet, drivers, runner, self.store, self.world, steps=steps
        )

    def apply(self, *, wait_s=0, decide=None, kill_at=None, stopping=lambda: False, **request):
        """Returns None where the run was killed."""
        decide = decide or partial(plan, self.policy, self.fleet)
        self.fuse.left = kill_at
        try:
            pace = Pace(wait_s, stopping)
            return converge(self.cluster, Request(decide, True, **request), Origin("test"), pace)
        except Killed:
            return None
        finally:
            self.fuse.left = None

    def preview(self):
        return preview(self.cluster, Request(partial(plan, self.policy, self.fleet)))

    def nodes(self):
        return {node.name: node for node in snapshot_of(self.cluster).nodes}

    def counts(self):
        sizes = {group: len(self.world.members(group)) for group in self.policy.groups}
        return {group: size for group, size in sizes.items() if size}

    def fill(self, group, seconds, count=1):
        """Submit jobs that each take a whole node."""
        job = Job(f"{group}.{self.world.time.timestamp()}", group, "pending", count=count, cpus=4)
        self.world.submit(job, seconds)

    def stranded(self):
        """Nodes that we have left drained although they work nowhere else."""
        return [
            name
            for name, seats in self.world.world.seats.items()
            if any(seat.drained for seat in seats.values())
            and not any(seat.group and not seat.drained for seat in seats.values())
        ]

    @property
    def harm(self):
        return self.world.world.harm
