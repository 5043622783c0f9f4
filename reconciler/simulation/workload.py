"""From a trace's records to the jobs that every policy and reference is given."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from math import ceil
from typing import Literal

from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group, Policy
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


@frozen
class Arrival:
    time: float
    job: Job
    """What the queue shows. Its `runtime_s` is the user's limit, or 0."""
    runtime_s: float

    @property
    def cpu_s(self) -> float:
        return self.job.nodes * self.job.cpus * self.runtime_s


@frozen
class Workload:
    arrivals: Sequence[Arrival]
    """In order of time."""
    skipped: Counter[str]


def workload(trace: Trace, policy: Policy, fleet: Fleet, selection: Selection) -> Workload:
    group_of = _grouping(trace, policy, selection)
    shapers = {name: _Shaper(group, fleet) for name, group in policy.groups.items()}
    skipped, kept = Counter(trace.skipped), []
    for record in sorted(trace.records, key=lambda each: each.submitted):
        label = getattr(record, selection.group_by)
        group = group_of(label)
        if group is None:
            why = f'"{label}" is no group (see --map)' if label else "is unknown"
            skipped[f"whose {selection.group_by} {why}"] += 1
        elif (shape := shapers[group].shape(record)) is None:
            skipped[f"too large for the nodes that may join {group}"] += 1
        elif selection.widest is not None and shape.nodes > selection.widest:
            skipped[f"wider than {selection.widest} nodes"] += 1
        else:
            kept.append((record, shape))
    if not kept:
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
        arrivals.append(Arrival(time, _job(identity, record, shape, time), record.runtime_s))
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
    return f"no job is left to replay ({reasons}).{advice if unmapped else ''}"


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

    def __init__(self, group: Group, fleet: Fleet) -> None:
        nodes = [fleet[name] for name in sorted(group.nodes) if name in fleet]
        self._group = group.name
        self._classes = Counter(map(Hardware.of, nodes))
        self._knows_memory = all(node.memory_mib for node in nodes)
        self._shapes: dict[tuple[int, float, int, int], Job | None] = {}

    def shape(self, record: Record) -> Job | None:
        key = (record.processors, record.memory_mib, record.gpus, record.nodes)
        if key not in self._shapes:
            self._shapes[key] = self._spread(record)
        return self._shapes[key]

    def _spread(self, record: Record) -> Job | None:
        """On as few of the commonest nodes as its CPUs need, or else as the trace had it."""
        widths = [ceil(record.processors / each.cpus) for each, _ in self._classes.most_common()]
        for nodes in filter(None, (*widths, record.nodes)):
            job = Job(
                "",
                self._group,
                "pending",
                nodes=nodes,
                cpus=ceil(record.processors / nodes),
                memory_mib=int(record.memory_mib / nodes) if self._knows_memory else 0,
                gpus=ceil(record.gpus / nodes),
            )
            if sum(count for each, count in self._classes.items() if each.suits(job)) >= nodes:
                return job
        return None
