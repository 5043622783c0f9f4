"""The two yardsticks: a fixed split that is sized in hindsight, and one merged queue."""

from collections import Counter
from collections.abc import Mapping, Sequence

from reconciler.model.backtest import MERGED
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group, Policy
from reconciler.model.specs import DriverSpec
from reconciler.simulation.seats import Hardware
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import World


def fixed_split(policy: Policy, fleet: Fleet, arrivals: Sequence[Arrival]) -> dict[str, str]:
    """Each node's group: enough for every group's widest jobs, and otherwise by its work."""
    hardware = {name: Hardware.of(node) for name, node in fleet.items()}
    work: dict[str, float] = {}
    for arrival in arrivals:
        work[arrival.job.group] = work.get(arrival.job.group, 0) + arrival.cpu_s
    lacking = _widths(arrivals, set(hardware.values()))
    choices = {
        name: [group for group in sorted(work) if name in policy.groups[group].nodes]
        for name in fleet
    }
    cpus: Counter[str] = Counter()
    split: dict[str, str] = {}

    def claim(group: str, node: Hardware) -> tuple[int, float]:
        needs = (width for suited, width in lacking[group].items() if node in suited)
        return max(0, *needs, 0), work[group] / (cpus[group] + node.cpus / 2)

    # Nodes that few groups can have go first, so that the rest can even things out.
    for name in sorted(filter(choices.get, fleet), key=lambda each: (len(choices[each]), each)):
        node = hardware[name]
        group = split[name] = max(choices[name], key=lambda each: claim(each, node))
        cpus[group] += node.cpus
        for suited in lacking[group]:
            lacking[group][suited] -= node in suited
    return split


def _widths(
    arrivals: Sequence[Arrival], classes: set[Hardware]
) -> dict[str, dict[frozenset[Hardware], int]]:
    """For each group, its widest job on each set of hardware that suits some job."""
    jobs = (arrival.job for arrival in arrivals)
    shapes = {(job.group, job.nodes, job.cpus, job.memory_mib, job.gpus): job for job in jobs}
    widths: dict[str, dict[frozenset[Hardware], int]] = {}
    for job in shapes.values():
        suited = frozenset(each for each in classes if each.suits(job))
        widest = widths.setdefault(job.group, {})
        widest[suited] = max(widest.get(suited, 0), job.nodes)
    return widths


def seated(policy: Policy, fleet: Fleet, split: Mapping[str, str], start: float) -> World:
    world = World(policy, fleet, start)
    for node, group in split.items():
        world.enrol(node, group)
    return world


def merged(fleet: Fleet, start: float) -> World:
    everyone = Group(MERGED, DriverSpec(), frozenset(fleet))
    return seated(Policy({MERGED: everyone}, {}), fleet, dict.fromkeys(fleet, MERGED), start)
