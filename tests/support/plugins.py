"""Small plugins, and pools to give them."""

import textwrap
from datetime import UTC, datetime

from reconciler.model.algorithm import GroupView, PoolView, RegionView
from reconciler.model.policy import Amount, Policy, Pool
from reconciler.model.snapshot import NodeState
from reconciler.model.specs import PluginRef
from reconciler.plugins.algorithms import bind_algorithms
from tests.support.site import ROOT

EXAMPLES = ROOT / "examples" / "plugins"
BALANCER = """\
from Deadline.Balancer import *
from Deadline.Scripting import *

def GetBalancerPluginWrapper():
    return Plugin()

def targets(region="default", **counts):
    target = CloudRegionTargetStruct()
    target.RegionName = region
    target.GroupTargets = [GroupTargetStruct(name, count) for name, count in counts.items()]
    result = BalancerTargetStruct()
    result.CloudRegionTargets = [target]
    return result

class Plugin(BalancerPluginWrapper):
    def __init__(self):
        self.BalancerAlgorithmCallback += self.BalancerAlgorithm

    def CleanUp(self):
        del self.BalancerAlgorithmCallback
        ClientUtils.LogText("cleaned up")

    def BalancerAlgorithm(self, state):
"""


def view(*jobs, size=10, licenses=(), nodes=None):
    """A pool of the groups a and b."""
    nodes = nodes or [NodeState(f"n{i}", "idle", cpus=8) for i in range(size)]
    names = frozenset(node.name for node in nodes)
    return PoolView(
        name="main",
        time=datetime(2027, 1, 4, tzinfo=UTC),
        size=size,
        groups={name: GroupView(name, 0, 0, None, ("default",)) for name in "ab"},
        regions={"default": RegionView("default", names, float(size), {"a": 1.0, "b": 1.0})},
        licenses={one.name: one for one in licenses},
        nodes=nodes,
        jobs=jobs,
    )


def algorithm(path, timeout_s=60, **options):
    """`Pool.decide`, as if the plugin were on line 7 of a policy and its options came after."""
    lines = {name: line for line, name in enumerate(options, 8)}
    plugin = PluginRef(
        path.stem, path, options, None, "policy.yaml", 7, timeout_s, option_lines=lines
    )
    pool = Pool("main", Amount("rest"), path.stem, ("a", "b"), frozenset(), plugin=plugin)
    return bind_algorithms(Policy({}, {"main": pool})).pools["main"].decide


def native(site, body, head=""):
    """An algorithm whose `decide(pool, options)` is `body`."""
    code = textwrap.indent(textwrap.dedent(body), "    ")
    return site.write("mine.py", f"{textwrap.dedent(head)}\ndef decide(pool, options):\n{code}\n")


def balancer(site, body, param=""):
    """A Deadline plugin's folder whose `BalancerAlgorithm(self, state)` is `body`."""
    site.write("Mine/Mine.param", param)
    code = BALANCER + textwrap.indent(textwrap.dedent(body), " " * 8)
    return site.write("Mine/Mine.py", code).parent


def install(site, group, name, code):
    """An entry point, as pip would leave it, for the commands that `site` runs."""
    about = f"packages/{name}_package-1.0.dist-info"
    site.write(f"packages/{name}_module.py", code)
    site.write(f"{about}/METADATA", f"Name: {name}_package\nVersion: 1.0\n")
    site.write(f"{about}/entry_points.txt", f"[{group}]\n{name} = {name}_module\n")
    site.env["PYTHONPATH"] = str(site.folder / "packages")
