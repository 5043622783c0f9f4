"""What came of a plan."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from reconciler.model.frozen import frozen
from reconciler.model.plan import Plan

Status = Literal["converged", "changes", "waiting", "stuck", "refused", "failed"]


@frozen
class Outcome:
    """How far one move or repair got.

    `waiting` is draining, `queued` was not started because of a guard or a stop, and `yielded` was
    given up because someone else took the node meanwhile.
    """

    state: Literal["done", "waiting", "queued", "yielded", "failed"]
    detail: str = ""


@frozen
class Run:
    plan: Plan
    applied: bool = False
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    """By node, after an apply."""
    errors: tuple[str, ...] = ()
    """What went wrong in the apply, beyond single moves."""

    @property
    def status(self) -> Status:
        plan = self.plan
        states = {outcome.state for outcome in self.outcomes.values()}
        if plan.problems or self.errors or "failed" in states:
            return "failed"
        if plan.refusals:
            return "refused"
        if not self.applied and (plan.moves or plan.repairs):
            return "changes"
        if plan.stuck:
            return "stuck"
        return "waiting" if plan.deferred or states - {"done"} else "converged"


@frozen
class Undo:
    """Asks for the nodes of an earlier run to go back where they were."""

    run: str | None = None
    """Its id, or the start of that. None is the last change."""
