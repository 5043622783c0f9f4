"""The Kubernetes driver with no SSH in between, for tests of single reads and steps."""

from dataclasses import dataclass, field

from reconciler.drivers.interface import Context
from reconciler.drivers.kubernetes.driver import drivers
from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.model.fleet import Node
from reconciler.model.policy import Group
from tests.support.slurm import NODES, Shells

LABEL = "example.com/pool"


@dataclass
class Watched(Shells):
    """Keeps the writes, and lets someone else act just before the next one."""

    writes: list = field(default_factory=list)
    meanwhile: list = field(default_factory=list)

    def run(self, commands):
        writes = [command for command in commands if command.writes]
        self.writes += writes
        if writes and self.meanwhile:
            self.meanwhile.pop()()
        return super().run(commands)


def kubernetes_driver(env, nodes=NODES, pools="ab", before=(), requeue=False, **settings):
    """Each group is named after its label's value. `before` are hosts that don't answer."""
    runner = Watched(dict.fromkeys(before) | {"kube": env})
    fleet = {n.name: n for n in (Node(n) if isinstance(n, str) else n for n in nodes)}
    groups = [
        Group(
            name,
            KubernetesSpec(tuple(runner.environments), LABEL, name, **settings),
            frozenset(fleet),
            requeue=requeue,
        )
        for name in pools
    ]
    (driver,) = drivers(groups, Context(runner, fleet, {}))
    return driver
