"""From a trace's records to the jobs that every policy and reference is given."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from math import ceil
from typing import Literal

from reconciler.model.backtest import SCAVENGER
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job
from reconciler.simulation.seats import Hardware
from reconciler.simulation.traces.records import Record, Trace
from reconciler.simulation.world import moment

GroupBy = Literal["partition", "queue", "user"]

MAX_YEARS = 30


@frozen
class Selection:
    """How a trace becomes a workload."""

    group_by: GroupBy = "partition"
    mapping: Mapping[str, str] = field(default_factory=dict)
    """The group for some of the partitions, queues or users."""
    load: float = 1
    """2 makes jobs arrive twice as fast."""
    widest: int | None = None
    """In nodes."""
    scavengers: Sequence[str] = ()
    """Partitions or queues."""


@frozen
class Arrival:
    time: float
    job: Job
    """What the queue shows. Its `runtime_s` is the user's limit, or 0."""
    runtime_s: float
    waited_s: float | None = None
    """On the real cluster."""

    @property
    def gpu_s(self) -> float:
        return self.job.nodes * self.job.gpus * self.runtime_s

    @property
    def cpu_s(self) -> float:
        return self.job.nodes * self.job.cpus * self.runtime_s


@frozen
class Workload:
    arrivals: Sequence[Arrival]
    """In order of time."""
    skipped: Counter[str]


def scavenged(policy: Policy) -> frozenset[str]:
    """The nodes that a batch scheduler knows, and so may give to scavengers."""
    return frozenset[str]().union(*(each.nodes for each in policy.groups.values() if each.system))


def workload(trace: Trace, policy: Policy, fleet: Fleet, selection: Selection) -> Workload:
    group_of = _grouping(trace, policy, selection)
    shapers = {name: _Shaper(name, group.nodes, fleet) for name, group in policy.groups.items()}
    shapers[SCAVENGER] = _Shaper(SCAVENGER, scavenged(policy), fleet)
    scavenges = _scavenging(trace, policy, selection)
    skipped, kept = Counter(trace.skipped), []
    for record in sorted(trace.records, key=lambda each: each.submitted):
        label = getattr(record, selection.group_by)
        group = SCAVENGER if scavenges(record) else group_of(label)
        if group is None:
            why = f'"{label}" is no group (see --map and --scavenger)' if label else "is unknown"
            skipped[f"whose {selection.group_by} {why}"] += 1
        elif (shape := shapers[group].shape(record)) is None:
            skipped[f"too large for the nodes that may join {group}"] += 1
        elif selection.widest is not None and shape.nodes > selection.widest:
            skipped[f"wider than {selection.widest} nodes"] += 1
        else:
            kept.append((record, shape))
    if all(shape.group == SCAVENGER for _, shape in kept):
        raise InputError(Mistake(trace.source, None, _nothing_left(skipped, selection)))
    first, last = kept[0][0].submitted, kept[-1][0].submitted
    if (last - first) / selection.load > MAX_YEARS * 365 * 86400:
        message = f"its jobs arrive over more than the limit of {MAX_YEARS} years."
        raise InputError(Mistake(trace.source, None, message))
    ids: Counter[str] = Counter()
    arrivals = []
    for record, shape in kept:
        # Job ids wrap around, and the planner takes one id for one job.
        ids[record.id] += 1
        identity = record.id if ids[record.id] == 1 else f"{record.id}#{ids[record.id]}"
        time = first + round((record.submitted - first) / selection.load)
        job = _job(identity, record, shape, time)
        arrivals.append(Arrival(time, job, record.runtime_s, record.waited_s))
    return Workload(arrivals, skipped)


def _job(identity: str, record: Record, shape: Job, time: float) -> Job:
    return Job(
        identity,
        shape.group,
        "pending",
        record.user or "unknown",
        nodes=shape.nodes,
        cpus=shape.cpus,
        memory_mib=shape.memory_mib,
        gpus=shape.gpus,
        runtime_s=record.limit_s,
        submitted=moment(time),
    )


def _nothing_left(skipped: Counter[str], selection: Selection) -> str:
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in skipped.most_common(5))
    advice = " Try --group-by queue or user, or --map NAME=GROUP."
    unmapped = any(reason.startswith(f"whose {selection.group_by}") for reason in skipped)
    return (
        f"no job is left to replay ({reasons or 'all are scavengers'}).{advice if unmapped else ''}"
    )


def _scavenging(trace: Trace, policy: Policy, selection: Selection) -> Callable[[Record], bool]:
    if not selection.scavengers:
        return lambda record: False
    if not scavenged(policy):
        raise InputError(Mistake("--scavenger", None, "the policy has no Slurm group to run them."))
    labels = {
        (kind, getattr(each, kind)) for each in trace.records for kind in ("partition", "queue")
    }
    called = {
        label: {label[1].casefold(), trace.names.get(label, "").casefold()} for label in labels
    }
    known = set[str]().union(*called.values()) - {""}
    if wrong := [name for name in selection.scavengers if name.casefold() not in known]:
        cause = f'no job has the partition or queue "{wrong[0]}".{did_you_mean(wrong[0], known)}'
        raise InputError(Mistake("--scavenger", None, cause))
    wanted = {name.casefold() for name in selection.scavengers}
    chosen = {label for label in labels if called[label] & wanted}
    return lambda each: ("partition", each.partition) in chosen or ("queue", each.queue) in chosen


def _grouping(trace: Trace, policy: Policy, selection: Selection) -> Callable[[str], str | None]:
    groups = list(policy.groups)
    if wrong := sorted(set(selection.mapping.values()).difference(groups)):
        causes = (f'the policy has no group "{g}".{did_you_mean(g, groups)}' for g in wrong)
        raise InputError(*(Mistake("--map", None, cause) for cause in causes))
    if selection.group_by == "user":
        # By length first, so that numbers are in their own order.
        users = sorted({each.user for each in trace.records}, key=lambda user: (len(user), user))
        dealt = {user: groups[turn % len(groups)] for turn, user in enumerate(users)}
        return {**dealt, **selection.mapping}.get
    known = {name.casefold(): name for name in groups}
    for name, group in policy.groups.items():
        if (queue := group.driver.queue_name) and selection.group_by == "partition":
            known[queue.casefold()] = name
    known |= {label.casefold(): group for label, group in selection.mapping.items()}

    def group_of(label: str) -> str | None:
        called = trace.names.get((selection.group_by, label), label)
        return known.get(label.casefold()) or known.get(called.casefold())

    return group_of


class _Shaper:
    """Spreads jobs over the nodes that may join one group."""

    def __init__(self, group: str, may_join: frozenset[str], fleet: Fleet) -> None:
        nodes = [fleet[name] for name in sorted(may_join) if name in fleet]
        self._group = group
        self._classes = Counter(map(Hardware.of, nodes))
        self._knows_memory = all(node.memory_mib for node in nodes)
        self._shapes: dict[tuple[int, float, int, int], Job | None] = {}

    def shape(self, record: Record) -> Job | None:
        key = (record.processors, record.memory_mib, record.gpus, record.nodes)
        if key not in self._shapes:
            self._shapes[key] = self._spread(record)
        return self._shapes[key]

    def _spread(self, record: Record) -> Job | None:
        """On as few of the commonest nodes as its CPUs need, or else as the trace had it.

        A job with only a count of nodes fills them, and one with none spreads for its GPUs.
        """
        kinds = [each for each, _ in self._classes.most_common()]
        widths = [ceil(record.processors / each.cpus) for each in kinds]
        for_gpus = (ceil(record.gpus / each.gpus) for each in kinds if each.gpus)
        for nodes in filter(None, (*widths, *([record.nodes] if record.nodes else for_gpus))):
            job = Job(
                "",
                self._group,
                "pending",
                nodes=nodes,
                cpus=ceil(record.processors / nodes) or (kinds[0].cpus if kinds else 1),
                memory_mib=int(record.memory_mib / nodes) if self._knows_memory else 0,
                gpus=ceil(record.gpus / nodes),
            )
            if sum(count for each, count in self._classes.items() if each.suits(job)) >= nodes:
                return job
        return None
