"""Pending jobs that no node can tell apart. Once one of them can get no node, none of them can."""

from bisect import bisect_left
from functools import partial
from itertools import count
from operator import attrgetter

from reconciler.placement.hardware import Hardware
from reconciler.placement.work import Work

_TRAITS = attrgetter(
    "group", "nodes", "gpus", "gpu_type", "features", "only_on", "regions", "licenses", "also_in",
    "resources", "not_on", "including", "unschedulable",
)  # fmt: skip


class Cohorts:
    def __init__(self, hardware: Hardware, work: Work) -> None:
        jobs = work.as_given
        keys = zip(
            map(_TRAITS, jobs),
            map(partial(bisect_left, hardware.cpu_sizes), map(attrgetter("cpus"), jobs)),
            map(partial(bisect_left, hardware.memory_sizes), map(attrgetter("memory_mib"), jobs)),
            strict=True,
        )
        firsts: dict[object, int] = {}
        self.as_given = list(map(firsts.setdefault, keys, count()))
        """Each job's cohort, which is named by a number."""
        self.examples = {cohort: jobs[cohort] for cohort in firsts.values()}
        self.fitting = {cohort: hardware.fitting(job) for cohort, job in self.examples.items()}
