"""Why a node or a group is as it is, and why a job waits, read from the planner's own workings."""

from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.explanation import Explanation
from reconciler.model.fleet import Fleet
from reconciler.model.plan import Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planning.draft import Draft
from reconciler.planning.explain.group import explain_group
from reconciler.planning.explain.job import explain_job
from reconciler.planning.explain.node import explain_node
from reconciler.planning.planner import guard
from reconciler.planning.schedules import in_force_at

_MOST_JOBS = 20


def explain(
    name: str, policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> tuple[Plan, list[Explanation]]:
    """Everything that goes by this name. An array's id stands for its parts, waiting ones first."""
    draft = Draft(policy, in_force_at(policy, snapshot.time), fleet, snapshot)
    plan = _guarded(draft)
    jobs = [job for job in draft.snapshot.jobs if name in (job.id, job.id.partition("_")[0])]
    jobs.sort(key=lambda job: (job.state == "running", job.id, job.group, job.runs_on))
    found = [
        *([explain_node(name, draft, plan)] if name in fleet else []),
        *([explain_group(name, draft, plan)] if name in policy.groups else []),
        *(explain_job(job, draft, plan) for job in jobs[:_MOST_JOBS]),
    ]
    if not found and not plan.problems:
        hint = did_you_mean(name, [*policy.groups, *fleet])
        message = f'"{name}" is no node of the fleet, no group and no job in the queues.{hint}'
        raise InputError(Mistake("explain", None, message))
    return plan, found


def _guarded(draft: Draft) -> Plan:
    """The guards take deferred moves back on the board, which must go on showing the targets."""
    board = draft.board
    targets = list(board.place)
    plan = guard(draft)
    for number, place in enumerate(targets):
        if board.place[number] != place:
            board.move(number, place, board.why.get(number))
    return plan
