"""Which maintenance a node has had: by its `done_when` where that answers, else from the state."""

from collections.abc import Mapping

from reconciler.documents.state import BLANK, State
from reconciler.engine.cluster import Cluster
from reconciler.lifecycle import View
from reconciler.model.steps import Progress

Answers = tuple[tuple[str, bool | str], ...]
"""For each maintenance by name, whether a node is done, or why that is unknown."""


def ask_done_when(cluster: Cluster, state: State, views: Mapping[str, View]) -> dict[str, Answers]:
    """A node that is down is not waited for, and one that is at its steps is not disturbed."""
    found: dict[str, Answers] = {}
    for work in cluster.policy.maintenance:
        if not (work.done_when and cluster.steps):
            continue
        batch = {}
        for name in sorted(work.nodes):
            seen, progress = views[name].values(), state.nodes.get(name, BLANK).progress
            is_down = any(each.unknown or each.absent for each in seen)
            if not (is_down or cluster.fleet[name].retire or (progress and progress.step)):
                group = next((group for each in seen for group in each.groups), None)
                batch[name] = Progress(group, group, work.name)
        for name, answer in cluster.steps.ask(work.done_when, batch).items():
            found[name] = (*found.get(name, ()), (work.name, answer))
    return found


def maintained(remembered: list[str], answers: Answers) -> tuple[str, ...]:
    done = dict.fromkeys(remembered, True) | {k: v for k, v in answers if isinstance(v, bool)}
    return tuple(sorted(name for name in done if done[name]))


def unchecked(answers: Answers) -> str:
    faults = (f"the done_when of {k} gave no answer: {v}" for k, v in answers if isinstance(v, str))
    return next(faults, "")
