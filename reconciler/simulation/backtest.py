"""One workload, replayed under each policy and beside the references."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.model.backtest import (
    ACTUAL,
    CURRENT,
    FIXED,
    MERGED,
    SCAVENGER,
    THRESHOLD,
    Backtest,
    Result,
)
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy
from reconciler.simulation import scores
from reconciler.simulation.beginning import Members
from reconciler.simulation.bench import Bench, Progress, usable, usable_gpus
from reconciler.simulation.controller import Timing
from reconciler.simulation.replay import History
from reconciler.simulation.seats import DEFAULT_CPUS
from reconciler.simulation.traces.records import Trace
from reconciler.simulation.workload import Arrival, Selection, workload

__all__ = ["Bench", "Timing", "backtest"]


def backtest(
    trace: Trace,
    candidates: Mapping[str, tuple[Policy, Fleet]],
    selection: Selection,
    timing: Timing,
    members: Members | None = None,
    progress: Progress = lambda doing, done, total: None,
) -> Backtest:
    """`members` are a snapshot's."""
    first, fleet = next(iter(candidates.values()))
    jobs = workload(trace, first, usable(fleet), selection)
    _check_groups([policy for policy, _ in candidates.values()], jobs.arrivals)
    bench = Bench(first, fleet, jobs.arrivals, progress, members)
    histories = {name: bench.under(name, *each, timing) for name, each in candidates.items()}
    autoscaler, scaled = bench.threshold(timing)
    references = {
        CURRENT: bench.current(),
        ACTUAL: bench.actual() if selection.load == 1 else None,
        FIXED: bench.fixed(),
        THRESHOLD: scaled,
        MERGED: bench.merged(),
    }
    results = {name: bench.score(histories[name], *each) for name, each in candidates.items()}
    results |= {name: bench.score(each, first, fleet) for name, each in references.items() if each}
    baseline = CURRENT if CURRENT in results else FIXED
    for name, (policy, nodes) in candidates.items():
        if policy.power:
            saving = bench.saving(histories[name], policy, nodes, timing)
            results[name] = replace(results[name], power=saving)
        worse = scores.worse(results[name].groups, results[baseline].groups, baseline, timing)
        worse += scores.worse(results[name].groups, bench.unlent(policy), None, timing)
        results[name] = replace(results[name], worse=worse)
    sizes, takes = Counter(bench.split.values()), timing.move_times(first)
    return Backtest(
        trace=trace.source,
        nodes=len(usable(fleet)),
        gpus=usable_gpus(fleet),
        span_s=jobs.arrivals[-1].time - jobs.arrivals[0].time,
        interval_s=timing.interval_s,
        move_s=takes.usual_s,
        move_s_into=takes.into,
        load=selection.load,
        skipped=dict(jobs.skipped.most_common()),
        fixed_split={name: sizes[name] for name in first.groups},
        threshold=autoscaler,
        notes=[
            *trace.notes(fleet),
            *_lacking(results, jobs.arrivals),
            *_notes(candidates, results),
            *_punctuality(histories),
        ],
        results=results,
    )


def _check_groups(policies: Sequence[Policy], arrivals: Sequence[Arrival]) -> None:
    used = {arrival.job.group for arrival in arrivals} - {SCAVENGER}
    mistakes = [
        Mistake(policy.source, None, f'has no group "{name}", where the first policy has jobs.')
        for policy in policies
        for name in sorted(used.difference(policy.groups))
    ]
    if mistakes:
        raise InputError(*mistakes)


def _lacking(results: Mapping[str, Result], arrivals: Sequence[Arrival]) -> Iterator[str]:
    if CURRENT not in results:
        yield f"Every node begins spare. --snapshot starts from today's groups, and adds {CURRENT}."
    unknown = sum(each.waited_s is None for each in arrivals)
    if ACTUAL not in results and unknown < len(arrivals):
        why = f"{unknown:,} jobs have no recorded wait" if unknown else "--load changes the waits"
        yield f"{ACTUAL} is left out, since {why}."


def _punctuality(histories: Mapping[str, History]) -> Iterator[str]:
    for name, history in histories.items():
        if switched := history.switched:
            yield (
                f"Under {name}, {sum(each.on_time for each in switched):,} of the "
                f"{len(switched):,} moves that schedules asked for were on time."
            )


def _notes(
    candidates: Mapping[str, tuple[Policy, Fleet]], results: Mapping[str, Result]
) -> Iterator[str]:
    nodes = {name: node for _, fleet in candidates.values() for name, node in fleet.items()}
    if guessed := sum(node.cpus is None for node in nodes.values()):
        yield (
            f"{guessed:,} nodes have no reconcile_cpus and were given {DEFAULT_CPUS} CPUs. "
            "Set it, or pass --snapshot."
        )
    (name, (first, _)), *others = candidates.items()
    for _, (policy, _) in others:
        shared = policy.groups.keys() & first.groups.keys()
        if any(policy.groups[group].sla_s != first.groups[group].sla_s for group in shared):
            yield f"Deadlines are judged by each group's sla in {name}, for every policy."
            break
    for name, result in results.items():
        if stranded := result.scores.never_started:
            yield (
                f"Under {name}, {stranded:,} jobs never got enough nodes. "
                "They count as late, and as waiting until the end."
            )
