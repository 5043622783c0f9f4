"""What every view of a backtest says, as plain text and rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePath

from reconciler.model.backtest import (
    ACTUAL,
    CURRENT,
    FIXED,
    MERGED,
    SCAVENGER,
    THRESHOLD,
    Backtest,
    Result,
    Saving,
    Scores,
    Worse,
)
from reconciler.model.frozen import frozen
from reconciler.model.words import counted

_MOST_NAMED = 8
_MEASURES = {"mean_wait_s": "mean wait", "p95_wait_s": "95% wait"}


@frozen
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    more: str = ""


def lasting(seconds: float) -> str:
    for unit, size, below in (("s", 1, 59.5), ("min", 60, 59.5), ("h", 3600, 48)):
        if seconds / size < below:
            return _in_unit(seconds / size, unit)
    return _in_unit(seconds / 86400, "d")


def _in_unit(value: float, unit: str) -> str:
    return f"{value:,.{1 if value < 10 else 0}f}".removesuffix(".0") + f" {unit}"


def preamble(backtest: Backtest, escape: Callable[[str], str] = str) -> list[str]:
    jobs = backtest.results[MERGED].scores.jobs
    load = f", at {backtest.load:g} times their rate" if backtest.load != 1 else ""
    return [
        f"Simulated: {counted(jobs, 'job')} of {escape(PurePath(backtest.trace).name)}, "
        "arriving over "
        f"{lasting(backtest.span_s)}{load}, on {counted(backtest.nodes, 'node')}.",
        f"A cycle runs every {lasting(backtest.interval_s)}, "
        f"and a move takes {_move_times(backtest, escape)}.",
    ]


def _move_times(backtest: Backtest, escape: Callable[[str], str]) -> str:
    stated = [f"{lasting(each)} into {escape(name)}" for name, each in backtest.move_s_into.items()]
    usual = lasting(backtest.move_s)
    return f"{_some(stated, ', ')}, and otherwise {usual}" if stated else usual


def warnings(backtest: Backtest) -> Iterator[str]:
    for name, result in backtest.results.items():
        for each in result.worse[:_MOST_NAMED]:
            yield f"Worse under {name}: {setback(each)}"
        if more := len(result.worse[_MOST_NAMED:]):
            yield f"Worse under {name}: {more:,} more, in --format json."


def setback(worse: Worse) -> str:
    who = worse.group if worse.than else f"the owner {worse.group}"
    than = f"under {worse.than}" if worse.than else "on its own nodes with none lent"
    if worse.measure == "never_started":
        jobs = counted(int(worse.value), "job")
        return f"{who} has {jobs} that never started, against {worse.was:,.0f} {than}."
    measure = f"{_MEASURES[worse.measure]} of {lasting(worse.value)}"
    return f"{who} has a {measure}, against {lasting(worse.was)} {than}."


def remarks(backtest: Backtest) -> Iterator[str]:
    split = _some([f"{name} {size:,}" for name, size in backtest.fixed_split.items()], ", ")
    idle_s = backtest.threshold.idle_s
    idle = f"nodes idle for {lasting(idle_s)}" if idle_s else "idle nodes"
    when = "as they come" if backtest.threshold.gathers else "that they can start"
    meanings = {
        CURRENT: "every node stays in the group where it begins.",
        ACTUAL: "the waits that the trace recorded, with all that the replay leaves out.",
        FIXED: f"a split sized in hindsight ({split}).",
        THRESHOLD: f"an autoscaler tuned in hindsight. It gives {idle} to the oldest job {when}.",
        MERGED: "one queue for all nodes, the practical limit.",
    }
    yield from (f"{name}: {text}" for name, text in meanings.items() if name in backtest.results)
    if SCAVENGER in backtest.results[MERGED].groups:
        yield "Scavengers count toward what is used, but their waits only in their own row."
    yield from (_saved(name, each.power) for name, each in backtest.results.items() if each.power)
    yield from skipped_jobs(backtest.skipped)
    yield from backtest.notes


def _saved(name: str, power: Saving) -> str:
    share = power.off_node_s / (power.idle_node_s or 1)
    change = "added {} to" if power.added_wait_s >= 0 else "took {} off"
    return (
        f"Under {name}, nodes were off for {power.off_node_s / 3600:,.1f} node-hours, {share:.0%} "
        f"of their idle time. {counted(power.boots, 'boot')} of {lasting(power.boot_s)} "
        f"{change.format(lasting(abs(power.added_wait_s)))} the mean wait."
    )


def skipped_jobs(skipped: Mapping[str, int]) -> Iterator[str]:
    if skipped:
        reasons = _some([f"{count:,} {reason}" for reason, count in skipped.items()], "; ")
        yield f"Skipped {counted(sum(skipped.values()), 'job')}: {reasons}."


def _some(items: Sequence[str], separator: str) -> str:
    more = [f"{len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return separator.join([*items[:_MOST_NAMED], *more])


def score_headings(gpus: int) -> list[str]:
    used = ["Used", "GPUs used"] if gpus else ["Used"]
    return ["Mean wait", "95% wait", "Missed", "Slowdown", *used, "Fairness"]


def score_cells(scores: Scores, gpus: int) -> list[str]:
    return [
        lasting(scores.mean_wait_s),
        lasting(scores.p95_wait_s),
        f"{scores.missed_deadlines:,}",
        f"{scores.bounded_slowdown:,.1f}",
        f"{scores.utilisation:.0%}",
        *([f"{scores.gpu_utilisation:.0%}"] if gpus else []),
        f"{scores.fairness:.2f}",
    ]


def comparison(backtest: Backtest) -> Table:
    rows = [
        (
            name,
            *score_cells(result.scores, backtest.gpus),
            f"{result.traffic.moves:,}",
            f"{result.traffic.lost_node_s / 3600:,.1f}",
        )
        for name, result in backtest.results.items()
    ]
    return Table("", ("Policy", *score_headings(backtest.gpus), "Moves", "Node-hours lost"), rows)


def by_group(backtest: Backtest, most: int) -> Table:
    return _waits(backtest, "Group", lambda result: result.groups, most)


def by_user(backtest: Backtest, most: int) -> Table:
    return _waits(backtest, "User", lambda result: result.users, most)


def _waits(
    backtest: Backtest, kind: str, parts: Callable[[Result], Mapping[str, Scores]], most: int
) -> Table:
    """Where there are too many, those with the most jobs."""
    everyone = parts(backtest.results[MERGED])
    names = sorted((n for n in everyone if everyone[n].jobs), key=lambda n: -everyone[n].jobs)
    rows = [
        (
            name,
            f"{everyone[name].jobs:,}",
            *(_pair(parts(result)[name]) for result in backtest.results.values()),
        )
        for name in names[:most]
    ]
    left_out = len(names) - len(rows)
    more = f"… and {counted(left_out, f'more {kind.lower()}')}, in --format json."
    title = f"Mean / 95% wait by {kind.lower()}:"
    return Table(title, (kind, "Jobs", *backtest.results), rows, more if left_out else "")


def _pair(scores: Scores) -> str:
    return f"{lasting(scores.mean_wait_s)} / {lasting(scores.p95_wait_s)}"
