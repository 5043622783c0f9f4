"""What the engine asks of whatever runs the site's steps."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, Protocol

from reconciler.model.frozen import frozen
from reconciler.model.steps import Progress, SiteStep, StagedStep
from reconciler.remote.commands import Result

Batch = Mapping[str, Progress]
"""The nodes that take one step together, each with where it comes from and where it goes."""


@frozen
class Ended:
    node: str
    step: StagedStep
    error: str = ""
    """One line, free of secrets."""
    result: Result | None = None
    """For the journal."""
    fate: Literal["quarantined", "declined", "retried"] = "quarantined"
    """After an error. A node that declines to go off is put back, and the next run retries a step
    that failed through no fault of its node."""


class StepRunner(Protocol):
    @property
    def running(self) -> Collection[str]:
        """The nodes whose step has been started, and that `ended` has yet to give."""

    @property
    def has_news(self) -> bool:
        """Whether `ended` would give anything."""

    def lacks(self, node: str, step: SiteStep) -> str:
        """Why this machine can't run the step for the node, if it can't."""

    def start(self, step: StagedStep, batch: Batch, may_start: Callable[[], bool]) -> None:
        """Returns at once. `may_start` is asked before each command."""

    def ended(self) -> Sequence[Ended]: ...

    def ask(self, check: SiteStep, batch: Batch) -> Mapping[str, bool | str]:
        """Whether a command that changes nothing passes on each node, or why that is unknown."""

    def answering(self, nodes: Sequence[str]) -> Collection[str]:
        """Which of these nodes are on, though we switched them off. It waits for none."""

    def power_faults(self, nodes: Sequence[str]) -> Mapping[str, str]:
        """For `doctor`: why the power of each of these can't be read, where it can't."""

    def close(self) -> None:
        """End the playbooks and deploys that are still running, and forget all steps."""


def told(progress: Progress) -> dict[str, str]:
    """The variables that tell a step about its node's move."""
    return {
        "reconcile_from": progress.source or "spare",
        "reconcile_to": progress.destination or "spare",
        "reconcile_maintenance": progress.maintenance,
    }
