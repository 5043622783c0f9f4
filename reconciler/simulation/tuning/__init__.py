"""A search for a policy's best settings on the first part of a trace, judged on the rest."""

import time
from collections.abc import Collection, Sequence

from reconciler.documents.yaml_edit import patch
from reconciler.model.backtest import SCAVENGER, Worse
from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.tuning import WORTHWHILE, Outcome, Part, Tuning
from reconciler.simulation import scores
from reconciler.simulation.beginning import Members
from reconciler.simulation.bench import Progress, usable, usable_gpus
from reconciler.simulation.controller import Timing
from reconciler.simulation.traces.records import Trace
from reconciler.simulation.tuning.search import Search
from reconciler.simulation.tuning.settings import Settings
from reconciler.simulation.tuning.trials import (
    SEEN,
    UNSEEN,
    Reader,
    Study,
    Trial,
    Trials,
    cores,
    open_trials,
)
from reconciler.simulation.workload import Arrival, Selection, workload

FEWEST_JOBS = 30
_SEEN_PART = 2 / 3
_EXPLORING, _SIMPLIFYING = 0.65, 0.9
"""When each must end, as a part of the time limit."""


@frozen
class Brief:
    objective: str = "wait"
    trials: int = 200
    seed: int = 0
    time_limit_s: float = 600
    keep: Collection[str] = ()
    processes: int | None = None


@frozen
class PolicyFile:
    name: str
    """As the patch calls it."""
    text: str
    read: Reader
    mark: str = ""
    """The byte-order mark that comes before `text` in the file."""


def tune(
    file: PolicyFile,
    trace: Trace,
    selection: Selection,
    timing: Timing,
    members: Members | None,
    brief: Brief,
    progress: Progress = lambda doing, done, total: None,
) -> Tuning:
    began = time.time()
    policy, fleet = file.read(file.text)
    jobs = workload(trace, policy, usable(fleet), selection)
    parts = _parts(jobs.arrivals, trace.source)
    settings = Settings(file.text, policy, {each.job.group for each in parts[SEEN]}, brief.keep)
    if not settings.free:
        raise InputError(Mistake("--keep", None, "leaves no setting to tune."))
    doing, done = "replaying the policy as it is", 0

    def on_done() -> None:
        nonlocal done
        done += 1
        progress(doing, min(done, brief.trials), brief.trials)

    def objection(before: Outcome, after: Outcome) -> str:
        return _objection(before, after, policy, timing)

    progress(doing, 0, brief.trials)
    study = Study(file.read, parts, timing, members)
    with open_trials(study, brief.processes or cores(), on_done) as trials:
        seen, unseen = _outcomes(trials, Trial(file.text, SEEN), Trial(file.text, UNSEEN))
        search = Search(settings, trials, brief.objective, seen, lambda a: not objection(seen, a))
        doing, done = "settings tried", 0
        search.explore(brief.trials, brief.seed, began + _EXPLORING * brief.time_limit_s)
        doing = "dropping needless changes"
        search.simplify(began + _SIMPLIFYING * brief.time_limit_s)
        text, checked = settings.text(search.best), None
        # Only this one candidate meets the unseen part, or choosing would be tuning on it.
        if _gains(seen, search.outcome, brief.objective):
            progress("replaying the unseen part", brief.trials, brief.trials)
            [checked] = _outcomes(trials, Trial(text, UNSEEN))
    rejected = ""
    if checked:
        rejected = _shortfall(unseen, checked, brief.objective) or objection(unseen, checked)
    proposed = None if rejected else checked
    return Tuning(
        trace=trace.source,
        policy=file.name,
        objective=brief.objective,
        seed=brief.seed,
        settings=[each.key for each in settings.free],
        trials=search.tried,
        out_of_time=search.out_of_time,
        gpus=usable_gpus(fleet),
        skipped=dict(jobs.skipped.most_common()),
        seen=Part(seen, search.outcome if checked else None),
        unseen=Part(unseen, checked),
        rejected=rejected,
        changes=settings.changes(search.best) if proposed else [],
        worse=_worse(unseen, proposed, timing) if proposed else [],
        patch=patch(file.mark + file.text, file.mark + text, file.name) if proposed else "",
    )


def _parts(arrivals: Sequence[Arrival], source: str) -> tuple[Sequence[Arrival], Sequence[Arrival]]:
    served = [place for place, each in enumerate(arrivals) if each.job.group != SCAVENGER]
    if len(served) < FEWEST_JOBS:
        message = f"has {len(served)} jobs to replay, and tuning needs at least {FEWEST_JOBS}."
        raise InputError(Mistake(source, None, message))
    border = served[int(len(served) * _SEEN_PART)]
    return arrivals[:border], arrivals[border:]


def _outcomes(trials: Trials, *needed: Trial) -> list[Outcome]:
    found = trials.run(needed)
    for each in found:
        if isinstance(each, Exception):
            raise each
    return [each for each in found if isinstance(each, Outcome)]


def _gains(before: Outcome, after: Outcome, objective: str) -> bool:
    return after.cost(objective) < before.cost(objective) * (1 - WORTHWHILE)


def _shortfall(before: Outcome, after: Outcome, objective: str) -> str:
    if after.cost(objective) > before.cost(objective):
        return "they do worse"
    return "" if _gains(before, after, objective) else f"they gain less than {WORTHWHILE:.0%}"


def _worse(before: Outcome, after: Outcome, timing: Timing) -> list[Worse]:
    return scores.worse(after.groups, before.groups, "the present policy", timing)


def _objection(before: Outcome, after: Outcome, policy: Policy, timing: Timing) -> str:
    """Why settings won't do, whatever they gain."""
    for each in _worse(before, after, timing):
        if each.group != SCAVENGER and each.measure == "never_started":
            return f"jobs of {each.group} never start"
        if each.group != SCAVENGER and policy.groups[each.group].owns:
            return f"the owner {each.group} waits longer"
    return ""
