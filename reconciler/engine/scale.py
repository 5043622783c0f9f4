"""Each `scale`'s reading, with the lows that earlier runs have seen."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import UNSET

from reconciler.documents.state import State
from reconciler.drivers.interface import Observation
from reconciler.engine.cluster import Cluster
from reconciler.model.scale import Reading
from reconciler.model.snapshot import Problem
from reconciler.remote.commands import Command, Result


def probes(cluster: Cluster) -> list[Command]:
    if cluster.simulated or not (scales := cluster.policy.scales):
        return []
    from reconciler.drivers.scale import scale_probes

    return list(scale_probes(scales).values())


def read(
    cluster: Cluster, state: State, answers: Mapping[Command, Result], seen: Iterable[Observation]
) -> tuple[list[Reading], list[Problem]]:
    """A value that can't be read forgets its lows, since it may have been high meanwhile."""
    scales, now, earlier = cluster.policy.scales, cluster.clock.time, state.lows or {}
    values: Mapping[str, float | Problem] = {}
    if scales and cluster.simulated:
        tasks = Counter(job.group for each in seen for job in each.jobs)
        values = {group: tasks[group] for group in scales}
    elif scales:
        from reconciler.drivers.scale import read_values

        values = read_values(scales, answers)
    readings = [
        scales[group].reading(group, value, earlier.get(group, ()), now)
        for group, value in values.items()
        if not isinstance(value, Problem)
    ]
    state.lows = {reading.group: list(reading.lows) for reading in readings} or UNSET
    return readings, [value for value in values.values() if isinstance(value, Problem)]
