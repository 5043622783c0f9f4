"""What a site could do without the planner, and the limit that it can't pass."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reconciler.model.backtest import MERGED, SCAVENGER
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group, Policy
from reconciler.model.snapshot import Job
from reconciler.model.specs import DriverSpec
from reconciler.simulation.seats import Hardware
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import World


@dataclass(slots=True)
class _Demand:
    """The jobs of one group that the same hardware suits."""

    group: str
    work: float = 0
    """The CPU time that they keep others from using."""
    lacking: int = 0
    """Nodes that the widest still needs."""
    cpus: int = 0
    """Of the suitable nodes that the group has so far."""


def fixed_split(policy: Policy, fleet: Fleet, arrivals: Sequence[Arrival]) -> dict[str, str]:
    """Each node's group: enough for each one's widest jobs, and otherwise by the work it suits."""
    hardware = {name: Hardware.of(node) for name, node in fleet.items()}
    suited = _demands(arrivals, Counter(hardware.values()))
    choices = {
        name: [each for each in suited[node] if name in policy.groups[each.group].nodes]
        for name, node in hardware.items()
    }
    split: dict[str, str] = {}
    # Nodes that suit the fewest go first. So a GPU node is the last resort for work without GPUs.
    for name in sorted(filter(choices.get, fleet), key=lambda each: (len(choices[each]), each)):
        cpus, claims = hardware[name].cpus, dict[str, tuple[int, float]]()
        for each in choices[name]:
            lacking, load = claims.get(each.group, (0, 0))
            claims[each.group] = (
                max(lacking, each.lacking),
                load + each.work / (each.cpus + cpus / 2),
            )
        split[name] = max(sorted(claims), key=claims.__getitem__)
        for each in choices[name]:
            if each.group == split[name]:
                each.cpus += cpus
                each.lacking -= 1
    return split


def _demands(
    arrivals: Sequence[Arrival], classes: Counter[Hardware]
) -> Mapping[Hardware, list[_Demand]]:
    """Those that each kind of node suits."""
    shapes: dict[tuple[object, ...], tuple[Job, float]] = {}
    for arrival in arrivals:
        if (job := arrival.job).group != SCAVENGER:
            key = job.group, job.nodes, job.cpus, job.memory_mib, job.gpus
            shapes[key] = job, shapes.get(key, (job, 0))[1] + arrival.runtime_s
    demands: dict[tuple[str, tuple[Hardware, ...]], _Demand] = {}
    commonest = [each for each, _ in classes.most_common()]
    for job, seconds in shapes.values():
        if kinds := tuple(each for each in commonest if each.suits(job)):
            demand, node = demands.setdefault((job.group, kinds), _Demand(job.group)), kinds[0]
            part = max(job.memory_mib / node.memory_mib, job.gpus / max(node.gpus, 1))
            demand.work += max(job.cpus, part * node.cpus) * job.nodes * seconds
            demand.lacking = max(demand.lacking, job.nodes)
    suited = defaultdict(list)
    for (_, kinds), demand in demands.items():
        for kind in kinds:
            suited[kind].append(demand)
    return suited


def seated(policy: Policy, fleet: Fleet, split: Mapping[str, str], start: float) -> World:
    """With no owners, since the terms of a loan are the policy's doing."""
    groups = {name: replace(group, owns=frozenset()) for name, group in policy.groups.items()}
    world = World(replace(policy, groups=groups, schedules=()), fleet, start)
    for node, group in split.items():
        world.enrol(node, group)
    return world


def merged(fleet: Fleet, start: float) -> World:
    everyone = Group(MERGED, DriverSpec(), frozenset(fleet))
    world = seated(Policy({MERGED: everyone}, {}), fleet, dict.fromkeys(fleet, MERGED), start)
    for name in fleet:
        # It stands for one batch scheduler, which also runs the scavengers.
        world.seat(name, MERGED).hosts_spares = True
    return world
