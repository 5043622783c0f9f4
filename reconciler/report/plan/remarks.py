"""The sentences around a plan's rows. The text in them is not escaped."""

from collections import Counter
from collections.abc import Sequence

from reconciler.model.plan import Plan, Refusal
from reconciler.model.policy import GUARDS
from reconciler.model.run import Run
from reconciler.model.words import counted
from reconciler.report.stuck import stuck_lines
from reconciler.report.words import SIMULATED, clipped, folded

IN_FULL = "--format json lists everything."

Remark = tuple[str, str]
"""`steps`, `note`, `stuck`, `refused` or `error`, and the message."""

_MESSAGE_WIDTH = 800


def preamble(plan: Plan) -> list[str]:
    schedule = [f"Schedule in force: {plan.schedule}"] if plan.schedule else []
    return [SIMULATED, *schedule] if plan.simulated else schedule


def plan_remarks(plan: Plan, most: int) -> list[Remark]:
    return [
        *remarks("steps", _steps(plan), most),
        *remarks("note", plan.notes, most // 2),
        *remarks("stuck", stuck_lines(plan.stuck), most),
        *refusal_remarks(plan.refusals, most),
        *remarks("error", [problem.message for problem in plan.problems], most),
    ]


def _steps(plan: Plan) -> list[str]:
    alike: dict[tuple[str, ...], list[str]] = {}
    for move in (*plan.moves, *plan.repairs):
        if move.steps:
            alike.setdefault(move.steps, []).append(move.node)
    return [f"{folded(nodes, 60)}: {'; '.join(steps)}" for steps, nodes in alike.items()]


def refusal_remarks(refusals: Sequence[Refusal], most: int) -> list[Remark]:
    return remarks("refused", [_refusal(refusal) for refusal in refusals], most)


def remarks(kind: str, messages: Sequence[str], most: int) -> list[Remark]:
    distinct = list(dict.fromkeys(messages))
    shown = [clipped(message, _MESSAGE_WIDTH) for message in distinct[:most]]
    return [(kind, message) for message in (*shown, *more(len(distinct) - most, "message"))]


def more(left_out: int, noun: str) -> list[str]:
    """A line for what has no room, if there is any."""
    return [f"… and {counted(left_out, f'more {noun}')}. {IN_FULL}"] if left_out > 0 else []


def tally(plan: Plan) -> str:
    parts = [counted(len(plan.moves), "move") if plan.moves else "No moves"]
    parts += [counted(len(plan.repairs), "repair")] if plan.repairs else []
    parts += [f"{len(plan.deferred):,} deferred"] if plan.deferred else []
    return _counts(parts, plan)


def verdict(run: Run) -> str:
    plan = run.plan
    if run.applied and run.outcomes:
        return _applied(run)
    if run.status == "converged" and not plan.groups:
        return "No moves."
    if run.status == "converged":
        return f"No moves. {_at_rest(plan)}{_waiting_work(plan)}"
    counts = tally(plan) if plan.groups or plan.stuck else ""
    if run.applied and not plan.refusals and any(move.is_removal for move in plan.deferred):
        return f"{counts} The removal is on record, and a later run carries it out."
    ending = " (dry run)." if run.status == "changes" else f".{_waiting_work(plan)}"
    return f"{counts} Nothing was changed{ending}".lstrip()


def _counts(parts: Sequence[str], plan: Plan) -> str:
    stuck = len({each.subject for each in plan.stuck})
    return f"{', '.join([*parts, f'{stuck:,} stuck'] if stuck else parts)}."


def _waiting_work(plan: Plan) -> str:
    tasks = sum(group.waiting for group in plan.groups.values())
    see = "" if plan.moves or plan.refusals else f" See: reconcile explain {plan.next_job or 'JOB'}"
    waiting = f" {counted(tasks, 'task')} {'is' if tasks == 1 else 'are'} waiting.{see}"
    return waiting if tasks else ""


def _at_rest(plan: Plan) -> str:
    if unread := sum(node.state == "unknown" and not node.asleep for node in plan.sidelined):
        return f"{counted(unread, 'node')} could not be read. The others match the policy."
    if asleep := sum(node.asleep for node in plan.sidelined):
        return f"{counted(asleep, 'node')} asleep. The others match the policy."
    return "The fleet matches the policy."


def _applied(run: Run) -> str:
    states = Counter(outcome.state for outcome in run.outcomes.values())
    parts = [f"{states['done']:,} done"]
    parts += [f"{number:,} {state}" for state, number in sorted(states.items()) if state != "done"]
    parts += [f"{len(run.plan.deferred):,} deferred"] if run.plan.deferred else []
    advice = " Run again to finish. --wait sets how long to stay." if states["waiting"] else ""
    return _counts(parts, run.plan) + advice


def _refusal(refusal: Refusal) -> str:
    if refusal.guard not in GUARDS or "--allow" in refusal.message:
        return refusal.message
    return f"{refusal.message.rstrip('.')}. To go ahead anyway, pass --allow {refusal.guard}."
