"""What the plan says of nodes that won't be on time."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from reconciler.model.names import fold
from reconciler.model.plan import Plan, Preparation
from reconciler.model.words import utc
from reconciler.planner.state.schedules import Boundary


def lateness(prepared: Iterable[Preparation]) -> Iterator[str]:
    late: dict[tuple[datetime, str | None], list[Preparation]] = {}
    for each in prepared:
        if each.late:
            late.setdefault((each.at, each.destination), []).append(each)
    for (at, destination), some in late.items():
        example = some[0].late if len(some) == 1 else f"on {some[0].node}, {some[0].late}"
        yield (
            f"{fold(each.node for each in some)} may be late for {destination or 'spare'} at "
            f"{utc(at)}: {example}."
        )


def unprepared(boundary: Boundary, later: Plan) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for move in later.deferred:
        names.setdefault(move.reason, []).append(move.node)
    for reason, nodes in names.items():
        yield f"{boundary}, and {fold(nodes)} can't be got ready for it: {reason}."


def unmet(boundary: Boundary, later: Plan, now: Plan) -> Iterator[str]:
    """Said while there is still time to mend the policy."""
    known = set(now.stuck)
    for each in later.stuck:
        if each not in known:
            yield f"{boundary}, and then this will be stuck: {each.reason}"
