"""The HTCondor driver with no SSH in between, for tests of single reads and steps."""

from reconciler.drivers.htcondor.driver import drivers
from reconciler.drivers.htcondor.spec import HTCondorSpec
from reconciler.drivers.interface import Context
from reconciler.model.fleet import Node
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from tests.support.slurm import Shells


def htcondor_driver(env, nodes=("n1", "n2", "n3"), recorded=None, collector=None):
    """Of the group `grid`. Its first host never answers."""
    fleet = {name: Node(name) for name in nodes}
    group = Group("grid", HTCondorSpec(("dead", "cm"), collector), frozenset(fleet))
    members = {"grid": recorded} if recorded else {}
    (driver,) = drivers([group], Context(Shells({"dead": None, "cm": env}), fleet, {}, members))
    return driver


def observe(driver):
    nodes = list(driver.context.fleet)
    answers = driver.context.runner.run(driver.probes(nodes, queue=True))
    return driver.observe(nodes, answers, queue=True)


def take(driver, action, node, to="batch", cause="manual"):
    move = Move(node, "grid", to, cause, "a test", drains=True)
    return getattr(driver, action)([move])[node]
