"""What the plan says of nodes that won't be on time."""

from collections.abc import Iterable, Iterator

from reconciler.model.names import fold
from reconciler.model.plan import Plan, Preparation
from reconciler.model.words import utc
from reconciler.planner.state.nodeset import listed_by
from reconciler.planner.state.schedules import Boundary


def lateness(prepared: Iterable[Preparation]) -> Iterator[str]:
    late = listed_by(((each.at, each.destination), each) for each in prepared if each.late)
    for (at, destination), some in late.items():
        example = some[0].late if len(some) == 1 else f"on {some[0].node}, {some[0].late}"
        yield (
            f"{fold(each.node for each in some)} may be late for {destination or 'spare'} at "
            f"{utc(at)}: {example}."
        )


def unprepared(boundary: Boundary, later: Plan) -> Iterator[str]:
    for reason, nodes in listed_by((move.reason, move.node) for move in later.deferred).items():
        yield f"{boundary}, and {fold(nodes)} can't be got ready for it: {reason}."


def unmet(boundary: Boundary, later: Plan, now: Plan) -> Iterator[str]:
    """Said while there is still time to mend the policy."""
    known = set(now.stuck)
    for each in later.stuck:
        if each not in known:
            yield f"{boundary}, and then this will be stuck: {each.reason}"
